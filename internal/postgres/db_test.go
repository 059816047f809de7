package postgres_test

import (
	"os"
	"testing"

	"github.com/postrider/postrider/internal/pgtest"
	"github.com/postrider/postrider/internal/postgres"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestSettingsHoldInEveryPipelineAndLeakToNoStranger(t *testing.T) {
	const show = "SELECT current_setting('lock_timeout') || ' ' || current_setting('enable_seqscan')"
	url := pgtest.URL(t)
	for sessions, wantLeft := range map[postgres.Sessions]string{postgres.Own: "1s off", postgres.WithRiver: "0 off", postgres.BehindPooler: "0 on"} {
		db, err := postgres.Open(t.Context(), url, 1, sessions)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(db.Close)
		check := func(db *postgres.DB) error {
			got, err := postgres.Values[string](t.Context(), db, show)
			if err == nil && got[0] != "1s off" {
				t.Errorf("sessions of kind %d: a pipeline has %q", sessions, got[0])
			}
			return err
		}
		if err := check(db); err != nil {
			t.Fatal(err)
		}
		if err := db.Transaction(t.Context(), check); err != nil {
			t.Fatal(err)
		}
		var left string
		if err := db.Pool().QueryRow(t.Context(), show).Scan(&left); err != nil || left != wantLeft {
			t.Errorf("sessions of kind %d: the session is left with %q (%v), want %q", sessions, left, err, wantLeft)
		}
	}
}
