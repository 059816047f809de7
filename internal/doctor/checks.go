package doctor

import (
	"cmp"
	"context"
	_ "embed"
	"strings"
	"time"

	"github.com/postrider/postrider/callbacks"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/operations"
	"github.com/postrider/postrider/schema"
)

//go:embed database.sql
var databaseSQL string

func unreadable(err error) Finding {
	return found(Failed, "check that Postgres runs, and the host, user, password and database in its URL", "%v", err)
}

func (e *exam) database(ctx context.Context) Finding {
	rows, err := postgres.Rows[struct {
		Version, Name    string
		Standby, Durable bool
		Sessions, Most   int
	}](ctx, e.db, databaseSQL)
	if err != nil {
		return unreadable(err)
	}
	pooled, err := postgres.Pooled(ctx, cmp.Or(e.Config.PostgresListenURL, e.Config.PostgresURL))
	switch server := rows[0]; {
	case err != nil:
		return unreadable(err)
	case pooled:
		return found(Failed, "give --postgres-listen-url a URL that reaches Postgres directly", "a pooler in transaction mode cannot carry LISTEN or a migration")
	case server.Standby:
		return found(Failed, "point the URL at the primary, or promote this server", "the server is a read-only standby")
	case !server.Durable:
		return found(Warning, "turn on fsync and synchronous_commit", "a crash of Postgres can lose accepted tasks")
	case server.Sessions > server.Most*9/10:
		return found(Warning, "raise max_connections, or lower --postgres-max-connections", "%d of %d connections are in use", server.Sessions, server.Most)
	default:
		return found(OK, "", "%s on Postgres %s, %d of %d connections in use", server.Name, server.Version, server.Sessions, server.Most)
	}
}

func (e *exam) schema(ctx context.Context) Finding {
	status, err := schema.ReadStatus(ctx, e.db)
	if err != nil {
		return found(Failed, "connect as the user that the servers use", "%v", err)
	}
	if err := status.Check(); err != nil {
		return failure(err.Error())
	}
	return found(OK, "", "version %d", status.Applied)
}

// failure splits a fault that is written as "cause: mend".
func failure(fault string) Finding {
	cause, mend, _ := strings.Cut(fault, ": ")
	return found(Failed, mend, "%s", cause)
}

func (e *exam) keys(ctx context.Context) Finding {
	if err := e.Keys.ResolveKeys(e.Config); err != nil {
		return found(Failed, "give the key files that the servers use", "%v", err)
	}
	watch := callbacks.KeyWatch{DB: e.db, Keys: e.Config.KeyRing}
	switch err := watch.Check(ctx); {
	case err != nil:
		return unreadable(err)
	case watch.Fault() != "":
		return failure(watch.Fault())
	case e.Config.Signer == nil || e.Config.KeyRing == nil:
		return found(Warning, "give --callback-signing-seed-file and --a2a-push-encryption-key-file; `postrider keys generate FILE` makes each",
			"push is off without both a signing seed and an encryption key")
	}
	return found(OK, "", "signing with %s; sealing with %s", strings.Join(e.Config.Signer.PublicKeys(), " and "), e.Config.KeyRing.IDs()[0])
}

func (e *exam) workers(ctx context.Context) Finding {
	workers, err := operations.Workers(ctx, e.db, e.Config.Lease)
	if err != nil {
		return unreadable(err)
	}
	working := 0
	for _, worker := range workers {
		if worker.Fault != "" {
			finding := failure(worker.Fault)
			finding.Detail = worker.Process + " is not ready: " + finding.Detail
			return finding
		}
		if !worker.Draining {
			working++
		}
	}
	if working == 0 {
		return found(Failed, "start `worker`, `postrider serve` or `postrider dev` on this database", "no worker takes work, so nothing runs or is delivered")
	}
	return found(OK, "", "%d working, %d draining", working, len(workers)-working)
}

func (e *exam) deliveries(ctx context.Context) Finding {
	vitals, err := operations.ReadVitals(ctx, e.db)
	switch {
	case err != nil:
		return unreadable(err)
	case vitals.Breakers+vitals.DeadConfigs > 0 || vitals.Oldest > time.Minute:
		return found(Warning, "`postrider deliveries list` shows which, and why", "endpoints down or paused: %d; dead push configs: %d; events owed: %d, the oldest for %s",
			vitals.Breakers, vitals.DeadConfigs, vitals.Lag, vitals.Oldest.Round(time.Second))
	}
	return found(OK, "", "events owed: %d; tasks queued: %d", vitals.Lag, vitals.Queued)
}
