package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/postrider/postrider/console"
	"github.com/postrider/postrider/internal/telemetry"
	"github.com/postrider/postrider/operations"
)

// admin is the operator's listener. It serves until the drain is over.
type admin struct {
	socket  net.Listener
	monitor *operations.Monitor
	routes  *http.ServeMux
}

func (p *process) newAdmin(ctx context.Context) (*admin, error) {
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", p.config.AdminBind)
	if err != nil {
		return nil, fmt.Errorf("--admin-bind: %w: choose another address, or stop what listens there", err)
	}
	a := &admin{socket: socket, monitor: &operations.Monitor{DB: p.db, Lease: p.config.Lease}, routes: http.NewServeMux()}
	if err := telemetry.Registry.Register(a.monitor); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	a.routes.Handle("GET /metrics", promhttp.HandlerFor(telemetry.Registry, promhttp.HandlerOpts{}))
	a.routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	a.routes.HandleFunc("GET /ready", func(w http.ResponseWriter, r *http.Request) {
		if err := p.ready(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		} else {
			fmt.Fprintln(w, "ready")
		}
	})
	if token := p.config.ConsoleToken; token != "" {
		a.routes.Handle(console.Path, console.New(operations.New(p.db, p.config.Limits), a.monitor, token))
		a.routes.Handle("GET /{$}", http.RedirectHandler(console.Path, http.StatusFound))
	}
	return a, nil
}

func (a *admin) run(ctx context.Context) {
	server := &http.Server{Handler: a.routes, ReadTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	go func() { _ = server.Serve(a.socket) }() // it ends only with Close
	a.monitor.Run(ctx)
	_ = server.Close()
}
