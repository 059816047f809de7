package callbacks

import (
	"context"
	_ "embed"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/postrider/postrider/crypto"
	"github.com/postrider/postrider/internal/postgres"
)

var (
	//go:embed keys.sql
	keyQueries      string
	announceKeySQL  = postgres.Named(keyQueries, "announce")
	strangersSQL    = postgres.Named(keyQueries, "strangers")
	witnessSQL      = postgres.Named(keyQueries, "witness")
	stillWitnessSQL = postgres.Named(keyQueries, "stillWitness")
	forgetKeySQL    = postgres.Named(keyQueries, "forget")
	sealedRowsSQL   = postgres.Named(keyQueries, "sealedRows")
	resealSQL       = postgres.Named(keyQueries, "reseal")
)

const (
	// KeyCheckPeriod is how often a process should call KeyWatch.Check.
	KeyCheckPeriod = 5 * time.Second
	resealAtOnce   = 500
)

// KeyWatch finds out whether a process lacks an encryption key that is in use.
type KeyWatch struct {
	DB   *postgres.DB
	Keys *crypto.KeyRing
	// Seals says that this process stores secrets, so that others need its first key.
	Seals bool

	// witnesses holds, for each missing key, a config that is sealed with it.
	witnesses map[string]configKey
	fault     atomic.Pointer[string]
}

type configKey struct {
	Task uuid.UUID
	ID   string
}

// Fault says which keys were missing at the last Check, or is empty.
func (w *KeyWatch) Fault() string {
	if fault := w.fault.Load(); fault != nil {
		return *fault
	}
	return ""
}

// Check must first be called before the process seals anything.
func (w *KeyWatch) Check(ctx context.Context) error {
	ours := append([]string{}, w.Keys.IDs()...)
	if w.Seals && len(ours) > 0 {
		if _, err := w.DB.Exec(ctx, announceKeySQL, ours[0]); err != nil {
			return err
		}
	}
	strangers, err := postgres.Values[string](ctx, w.DB, strangersSQL, ours)
	if err != nil {
		return err
	}
	var missing []string
	for _, id := range strangers {
		if used, err := w.inUse(ctx, id); err != nil {
			return err
		} else if used {
			missing = append(missing, id)
		}
	}
	var fault string
	if missing != nil {
		fault = fmt.Sprintf("push configs are sealed with the encryption key %s, which is missing: add it with --a2a-push-encryption-key-file", strings.Join(missing, " and "))
		if fault != w.Fault() {
			slog.Error("not ready", "cause", fault)
		}
	}
	w.fault.Store(&fault)
	return nil
}

func (w *KeyWatch) inUse(ctx context.Context, id string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if known, ok := w.witnesses[id]; ok {
		if rows, err := w.DB.Exec(ctx, stillWitnessSQL, id, known.Task, known.ID); rows > 0 || err != nil {
			return true, err
		}
	}
	found, err := postgres.Rows[configKey](ctx, w.DB, witnessSQL, id)
	if err != nil {
		return false, err
	}
	if len(found) == 0 {
		// Once no api has announced it for a while, no row can appear with it.
		_, err := w.DB.Exec(ctx, forgetKeySQL, id, 3*KeyCheckPeriod)
		return false, err
	}
	if w.witnesses == nil {
		w.witnesses = map[string]configKey{}
	}
	w.witnesses[id] = found[0]
	return true, nil
}

// Resealed counts the configs that Reseal has looked at.
type Resealed struct {
	Seen  int `json:"seen"`
	Moved int `json:"moved"`
	// Unopened are sealed with a key that was not given, or are damaged.
	Unopened int `json:"unopened"`
}

// Reseal moves every config to the first key, in small steps, while the
// service runs. progress is called after each.
func Reseal(ctx context.Context, db *postgres.DB, keys *crypto.KeyRing, progress func(Resealed)) (done Resealed, err error) {
	first := keys.IDs()[0]
	if _, err := db.Exec(ctx, announceKeySQL, first); err != nil {
		return done, err
	}
	type row struct {
		configKey
		Principal, URL string
		Sealed         []byte
	}
	for last := (configKey{}); ; {
		rows, err := postgres.Rows[row](ctx, db, sealedRowsSQL, last.Task, last.ID, resealAtOnce)
		if err != nil || len(rows) == 0 {
			return done, err
		}
		var old []row
		var resealed [][]byte
		for _, r := range rows {
			if r.Sealed == nil || crypto.KeyID(r.Sealed) == first {
				continue
			}
			to := binding{r.Principal, r.Task, r.ID, r.URL}
			if opened, err := openSecrets(keys, r.Sealed, to); err == nil {
				old, resealed = append(old, r), append(resealed, opened.seal(keys, to))
			} else {
				done.Unopened++
			}
		}
		moved, err := postgres.Persist(ctx, func() (int64, error) {
			return db.Exec(ctx, resealSQL, postgres.Column(old, func(r row) uuid.UUID { return r.Task }),
				postgres.Column(old, func(r row) string { return r.ID }), postgres.Column(old, func(r row) []byte { return r.Sealed }), resealed)
		})
		if err != nil {
			return done, err
		}
		done.Seen, done.Moved, last = done.Seen+len(rows), done.Moved+int(moved), rows[len(rows)-1].configKey
		progress(done)
	}
}
