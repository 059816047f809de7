package schema

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/pressly/goose/v3"

	"github.com/postrider/postrider/internal/postgres"
)

//go:embed status.sql
var statusSQL string

const undefinedTable = "42P01"

// ErrNoTables is the fault of a database that was never migrated.
var ErrNoTables = errors.New("the database has no Postrider tables: check its URL, or run `postrider migrate`")

// Status compares a database's schema with this program's.
type Status struct {
	// Applied is 0 in an empty database.
	Applied int64 `json:"version"`
	Known   int64 `json:"known_version"`
	// Oldest is the version that a program must know to use the database.
	Oldest int64 `json:"oldest_program"`
}

// ReadStatus changes nothing, and takes no lock.
func ReadStatus(ctx context.Context, db *postgres.DB) (Status, error) {
	files, err := fs.ReadDir(migrations, "migrations")
	if err != nil {
		return Status{}, err
	}
	known, err := goose.NumericComponent(files[len(files)-1].Name())
	if err != nil {
		return Status{}, err
	}
	rows, err := postgres.Rows[Status](ctx, db, statusSQL, known)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == undefinedTable {
		return Status{Known: known}, nil
	} else if err != nil {
		return Status{}, err
	}
	return rows[0], nil
}

// Check says what to do if this program cannot use the schema as it is.
func (s Status) Check() error {
	switch {
	case s.Applied == 0:
		return ErrNoTables
	case s.Applied < s.Known:
		return fmt.Errorf("the schema is at version %d, and this Postrider needs %d: run `postrider migrate`", s.Applied, s.Known)
	case s.Known < s.Oldest:
		return fmt.Errorf("the database needs a Postrider that knows schema version %d, and this one knows up to %d: upgrade it", s.Oldest, s.Known)
	}
	return nil
}
