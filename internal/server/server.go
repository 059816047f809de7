// Package server wires the packages into the api and worker roles, and runs
// them from start to drain.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"golang.org/x/sync/errgroup"

	"github.com/postrider/postrider/actions"
	"github.com/postrider/postrider/callbacks"
	"github.com/postrider/postrider/internal/eventlog"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/internal/settings"
	"github.com/postrider/postrider/internal/telemetry"
	"github.com/postrider/postrider/jobs"
	"github.com/postrider/postrider/rooms"
)

// Roles says what a process does.
type Roles int

// The roles.
const (
	API Roles = 1 << iota
	Worker
	Both = API | Worker
)

// Options configure Run.
type Options struct {
	Roles  Roles
	Config *settings.Config
	// Executors are the program's own actions, by name.
	Executors map[string]a2asrv.AgentExecutor
	// Abort, once closed, ends the wait for runs that cannot be handed over.
	Abort <-chan struct{}
	// AdminReady, if set, is called before Ready with the URL of --admin-bind.
	AdminReady func(url string)
	// Ready, if set, is called once all roles serve. A worker has no base URL.
	Ready func(baseURL string)
}

// process is what the roles of one process share.
type process struct {
	config   *settings.Config
	catalog  *actions.Catalog
	partial  bool // the catalogue still lacks the upstream agent's skills
	db       *postgres.DB
	reader   *eventlog.Reader
	listener *postgres.Listener
	keys     *callbacks.KeyWatch
	rooms    *rooms.Rooms // nil without --rooms
	abort    <-chan struct{}
}

// Run serves until ctx ends, and then drains.
func Run(ctx context.Context, o Options) error {
	config := *o.Config
	telemetry.StartLogging(config.LogLevel, config.LogJSON)
	stopTracing, err := telemetry.StartTracing(ctx, Version())
	if err != nil {
		return err
	}
	defer func() {
		last, cancel := until(ctx, lastWrites, o.Abort)
		defer cancel()
		if err := stopTracing(last); err != nil {
			slog.Warn("could not export the last traces", "error", err)
		}
	}()
	catalog, partial, err := loadCatalog(ctx, &config, o)
	if err != nil {
		return err
	}
	if config.StorageDir != "" && o.Roles != Both {
		return errors.New("--storage-dir is for postrider serve and dev, since no other process could share it: give --postgres-url")
	}
	return WithDatabase(ctx, &config, func(db *postgres.DB) error { return runOn(ctx, db, &config, catalog, partial, o) })
}

func runOn(ctx context.Context, db *postgres.DB, config *settings.Config, catalog *actions.Catalog, partial bool, o Options) error {
	p := &process{config: config, catalog: catalog, partial: partial, db: db, abort: o.Abort}
	p.reader, p.listener = eventlog.NewReader(db), postgres.NewListener(db, config.PostgresListenURL)
	if err := p.openRooms(); err != nil {
		return err
	}
	p.keys = &callbacks.KeyWatch{DB: db, Keys: config.KeyRing, Seals: o.Roles&API != 0}
	if err := postgres.Await(ctx, p.keys.Check); err != nil {
		return fmt.Errorf("check the encryption keys: %w", err)
	}
	defer background(ctx, func(ctx context.Context) { jobs.Every(ctx, callbacks.KeyCheckPeriod, "keys", p.keys.Check) })()
	return p.serve(ctx, o)
}

func (p *process) serve(ctx context.Context, o Options) error {
	var roles []func(context.Context) error
	var baseURL string
	var addresses []any
	if o.Roles&API != 0 {
		edge, err := p.newAPI(ctx)
		if err != nil {
			return err
		}
		roles, baseURL = append(roles, edge.run), edge.baseURL
		addresses = []any{"url", baseURL, "bind", edge.socket.Addr().String()}
		if edge.grpcAddress != "" {
			addresses = append(addresses, "grpc", edge.grpcAddress)
		}
	}
	if o.Roles&Worker != 0 {
		worker, err := p.newWorker(ctx)
		if err != nil {
			return err
		}
		roles = append(roles, worker.run)
	}

	if p.config.AdminBind != "" {
		admin, err := p.newAdmin(ctx)
		if err != nil {
			return err
		}
		defer background(ctx, admin.run)()
		url := "http://" + admin.socket.Addr().String()
		addresses = append(addresses, "admin", url)
		if o.AdminReady != nil {
			o.AdminReady(url)
		}
	}

	defer background(ctx, p.listener.Run)()
	group, ctx := errgroup.WithContext(ctx)
	for _, role := range roles {
		group.Go(func() error { return role(ctx) })
	}
	slog.Info("ready", append(addresses, "version", Version())...)
	if o.Ready != nil {
		o.Ready(baseURL)
	}
	defer context.AfterFunc(ctx, func() { slog.Info("draining") })()
	return group.Wait()
}

// background runs work past the end of ctx, until the returned function is
// called. That waits for it.
func background(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}
