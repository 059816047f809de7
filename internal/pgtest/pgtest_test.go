package pgtest

import (
	"os"
	"strings"
	"testing"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

func TestEachDatabaseIsEmptyAndDroppedAfterItsTest(t *testing.T) {
	var databases []string
	t.Run("use", func(t *testing.T) {
		for range 2 {
			database := URL(t)
			databases = append(databases, database)
			if err := execute(database, "CREATE TABLE only_once ()"); err != nil {
				t.Fatal(err)
			}
		}
	})
	for _, database := range databases {
		if err := execute(database, "SELECT"); err == nil || !strings.Contains(err.Error(), "does not exist") {
			t.Errorf("connecting after the test ended: got %v, want a missing database", err)
		}
	}
}
