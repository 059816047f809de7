package postgres

import (
	"context"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Named returns the statement that follows the line "-- name: NAME" in the
// text of a .sql file. Call it from a package's variables, so that a wrong
// name panics at start.
func Named(file, name string) string {
	_, rest, found := strings.Cut(strings.ReplaceAll(file, "\r\n", "\n"), "-- name: "+name+"\n")
	if !found {
		panic("no query named " + name)
	}
	statement, _, _ := strings.Cut(rest, "-- name: ")
	var code strings.Builder
	for line := range strings.Lines(statement) {
		if !strings.HasPrefix(strings.TrimSpace(line), "--") {
			code.WriteString(line)
		}
	}
	return strings.TrimSpace(code.String())
}

// Exec runs one statement and returns how many rows it touched.
func (db *DB) Exec(ctx context.Context, sql string, args ...any) (rows int64, err error) {
	err = db.Pipeline(ctx, func(b *pgx.Batch) {
		b.Queue(sql, args...).Exec(func(tag pgconn.CommandTag) error {
			rows = tag.RowsAffected()
			return nil
		})
	})
	return rows, err
}

// Rows runs one statement and returns its rows as structs, field by position.
func Rows[T any](ctx context.Context, db *DB, sql string, args ...any) (rows []T, err error) {
	err = db.Pipeline(ctx, func(b *pgx.Batch) { Collect(b.Queue(sql, args...), &rows, pgx.RowToStructByPos[T]) })
	return rows, err
}

// Values runs one statement and returns its only column.
func Values[T any](ctx context.Context, db *DB, sql string, args ...any) (values []T, err error) {
	err = db.Pipeline(ctx, func(b *pgx.Batch) { Collect(b.Queue(sql, args...), &values, pgx.RowTo[T]) })
	return values, err
}

// Collect has a pipeline store the rows of one of its statements.
func Collect[T any](query *pgx.QueuedQuery, into *[]T, scan pgx.RowToFunc[T]) {
	query.Query(func(rows pgx.Rows) (err error) {
		*into, err = pgx.CollectRows(rows, scan)
		return err
	})
}

// Keys returns keys in the form that pgx sends as they are. A uuid.UUID goes by way of text.
func Keys(keys []uuid.UUID) [][16]byte {
	return Column(keys, func(key uuid.UUID) [16]byte { return key })
}

// Column returns one field of each item, as an argument for unnest.
func Column[Item, Field any](items []Item, field func(Item) Field) []Field {
	column := make([]Field, len(items))
	for i, item := range items {
		column[i] = field(item)
	}
	return column
}
