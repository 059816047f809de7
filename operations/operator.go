package operations

import (
	"strings"
	"time"
	"unicode/utf8"

	"github.com/postrider/postrider/callbacks"
	"github.com/postrider/postrider/internal/eventlog"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/tasks"
	"github.com/postrider/postrider/wire"
)

// A canceled run's own worker tells its action at once. A job tells it again
// after this long, in case that worker has died.
const tellActionAfter = 10 * time.Second

// Operator sees and mends every principal's work. It needs no keys, and all that
// it returns is masked. An error that is a *wire.Error is a refusal, fit to show.
type Operator struct {
	db      *postgres.DB
	log     *tasks.Log
	configs *callbacks.Configs
}

// New returns the operator of the installation in db.
func New(db *postgres.DB, limits wire.Limits) *Operator {
	return &Operator{
		db:      db,
		log:     tasks.NewLog(db, eventlog.NewReader(db), limits, tellActionAfter, nil),
		configs: &callbacks.Configs{DB: db, Limits: limits},
	}
}

// Page asks for part of a list. Its zero value is the first 50.
type Page struct {
	// Size is at most wire.MaxPageSize.
	Size  int32
	Token string
}

func (p Page) asked() callbacks.Page {
	if p.Size == 0 {
		return callbacks.Page{Token: p.Token}
	}
	return callbacks.Page{Size: new(wire.Int(p.Size)), Token: p.Token}
}

// List is one page. Next is the token of the page after it, or empty.
type List[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next_page_token"`
}

// checkText refuses what Postgres cannot hold.
func checkText(texts ...string) error {
	for _, text := range texts {
		if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			return wire.Errorf(wire.InvalidParams, "text must be UTF-8, without NUL characters")
		}
	}
	return nil
}
