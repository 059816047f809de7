// Package pgtest gives each test an empty database on a real Postgres.
package pgtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/postrider/postrider/internal/embedded"
)

// urlVariable names a server to use instead of a throwaway one. Its user must be able to create databases.
const urlVariable = "POSTRIDER_TEST_POSTGRES_URL"

const statementTimeout = 2 * time.Minute

// serverURL starts the server on first use, so a run of tests that need none does not wait for one.
var serverURL func() (string, error)

// Main runs the tests and then stops the server that they shared. Call it from
// TestMain as os.Exit(pgtest.Main(m)).
func Main(m *testing.M) int {
	var throwaway *embedded.Postgres
	serverURL = sync.OnceValues(func() (_ string, err error) {
		if given := os.Getenv(urlVariable); given != "" {
			return given, nil
		}
		if throwaway, err = embedded.Start(context.Background(), ""); err != nil {
			return "", err
		}
		return throwaway.URL(), nil
	})

	code := m.Run()
	if throwaway != nil {
		if err := throwaway.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, "pgtest:", err)
			return 1
		}
	}
	return code
}

// URL returns the address of a new, empty database, which is dropped when the
// test ends. Without a server the test fails; it never skips.
func URL(t testing.TB) string {
	t.Helper()
	if serverURL == nil {
		t.Fatal("pgtest: this package's TestMain must call pgtest.Main")
	}
	server, err := serverURL()
	if err != nil {
		t.Fatalf("pgtest: %v", err)
	}
	database, err := url.Parse(server)
	if err != nil || database.Scheme == "" {
		t.Fatalf("pgtest: %s must be a postgres:// URL", urlVariable)
	}

	name := "postrider_test_" + strings.ToLower(rand.Text())
	if err := execute(server, "CREATE DATABASE "+name+" TEMPLATE template0"); err != nil {
		t.Fatalf("pgtest: create database: %v", err)
	}
	t.Cleanup(func() {
		if err := execute(server, "DROP DATABASE "+name+" WITH (FORCE)"); err != nil {
			t.Errorf("pgtest: drop database: %v", err)
		}
	})

	query := database.Query()
	query.Del("dbname") // It would outrank the path.
	database.Path, database.RawQuery = "/"+name, query.Encode()
	return database.String()
}

func execute(server, statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), statementTimeout)
	defer cancel()
	conn, err := pgx.Connect(ctx, server)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}
