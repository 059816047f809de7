package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"github.com/postrider/postrider/actions"
	"github.com/postrider/postrider/callbacks"
	"github.com/postrider/postrider/callbacks/destination"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/jobs"
	"github.com/postrider/postrider/tasks"
)

// lastWrites is how long a worker past its drain waits for the database.
const lastWrites = 5 * time.Second

type workerRole struct {
	*process
	name    string
	control *postgres.DB
	lease   *jobs.Lease
	log     *tasks.Log
	sender  *callbacks.Sender
	runner  *actions.Runner
	river   *river.Client[pgx.Tx]
}

func (p *process) newWorker(ctx context.Context) (*workerRole, error) {
	config, w := p.config, &workerRole{process: p}
	client, err := destination.NewClient(config.Policy, config.CallbackCAs, config.CallbackTimeout, 2*config.CallbackConcurrency)
	if err != nil {
		return nil, fmt.Errorf("--callback-ca-file: %w", err)
	}
	if w.control, err = jobs.OpenControl(ctx, config.PostgresListenURL); err != nil {
		return nil, err
	}
	host, _ := os.Hostname()
	w.name = fmt.Sprintf("%.60s-%d-%.6s", host, os.Getpid(), rand.Text())
	if w.lease, err = jobs.NewLease(ctx, w.control, w.name, p.catalog.IDs(), config.Lease, p.keys.Fault); err != nil {
		return nil, err
	}
	w.sender = callbacks.NewSender(callbacks.SenderOptions{
		DB: p.db, Log: p.reader, Lease: w.lease, Client: client, Signer: config.Signer, Keys: config.KeyRing,
		AtOnce: config.CallbackConcurrency, PerEndpoint: config.EndpointConcurrency, Rate: config.EndpointRate, GiveUp: config.CallbackGiveUp,
	})
	w.log = tasks.NewLog(p.db, p.reader, config.Limits, config.Lease, w.sender)
	w.runner = actions.NewRunner(p.catalog, w.log, w.lease, p.listener, config.Limits, config.RunConcurrency)
	return w, postgres.Await(ctx, w.startRiver)
}

func (w *workerRole) startRiver(ctx context.Context) error {
	client, err := jobs.NewRiver(w.control, w.name, jobs.Handlers{
		Skills: w.catalog.IDs(), Runs: w.runner.Dispatcher(), Deliveries: w.sender.Dispatcher(), Cancel: w.runner.Cancel, Ping: w.sender.Ping,
		Retention: &jobs.Retention{DB: w.db, Keep: w.config.Retention},
	})
	if err != nil {
		return err
	}
	if err := client.Start(context.WithoutCancel(ctx)); err != nil {
		return fmt.Errorf("start River: %w", err)
	}
	w.river = client
	return nil
}

func (w *workerRole) run(ctx context.Context) error {
	defer w.control.Close()
	defer background(ctx, w.lease.Run)() // the lease outlasts all that is done under it
	stopSender := background(ctx, w.sender.Run)
	stopExpiry := background(ctx, func(ctx context.Context) { jobs.Every(ctx, jobs.SweepPeriod, "timeouts", w.log.Expire) })
	stopRooms := background(ctx, w.tendRooms)
	abort, drained := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(drained)
		w.runner.Run(ctx, abort)
	}()

	if w.partial {
		w.adoptUpstream(ctx)
	}
	<-ctx.Done()
	patience, cancel := until(ctx, cmp.Or(w.config.DrainTimeout, w.catalog.LongestTimeout()), w.abort)
	defer cancel()
	context.AfterFunc(patience, func() { close(abort) })
	soon, cancelSoon := until(ctx, lastWrites, w.abort)
	defer cancelSoon()
	w.lease.Drain(soon)
	if err := w.river.StopAndCancel(soon); err != nil {
		slog.Warn("River did not stop in time", "error", err)
	}
	stopExpiry()
	stopRooms()
	stopSender()

	select {
	case <-drained:
	case <-abort:
		select {
		case <-drained:
		case <-time.After(lastWrites):
		}
	}
	return nil
}
