package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/postrider/postrider/api"
	"github.com/postrider/postrider/callbacks"
	"github.com/postrider/postrider/identity"
	"github.com/postrider/postrider/jobs"
	"github.com/postrider/postrider/tasks"
)

const (
	// requestGrace is how long a stopping api waits for requests under way.
	requestGrace = 10 * time.Second
	// waitGrace lets blocking sends that are about to be answered finish first.
	waitGrace = time.Second
)

type apiRole struct {
	*process
	baseURL string
	socket  net.Listener
	// grpcSocket is nil, and grpcAddress empty, without --grpc-bind.
	grpcSocket  net.Listener
	grpcAddress string
	service     *tasks.Service
	handler     *api.Server
	auth        *identity.Authenticator
}

func (p *process) newAPI(ctx context.Context) (*apiRole, error) {
	config := p.config
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", config.Bind)
	if err != nil {
		return nil, fmt.Errorf("--bind: %w: choose another address, or stop what listens there", err)
	}
	a := &apiRole{process: p, socket: socket, baseURL: config.PublicBaseURL}
	if a.baseURL == "" {
		a.baseURL = "http://" + socket.Addr().String()
	}

	p.catalog.BaseURL = a.baseURL
	if config.GRPCBind != "" {
		if a.grpcSocket, err = new(net.ListenConfig).Listen(ctx, "tcp", config.GRPCBind); err != nil {
			return nil, errors.Join(fmt.Errorf("--grpc-bind: %w: choose another address, or stop what listens there", err), socket.Close())
		}
		a.grpcAddress = a.grpcSocket.Addr().String()
	}

	a.auth = p.newAuthenticator()
	var configs *callbacks.Configs
	if config.Signer != nil && config.KeyRing != nil {
		configs = &callbacks.Configs{DB: p.db, Keys: config.KeyRing, Policy: config.Policy, Limits: config.Limits}
	}
	a.service = tasks.NewService(tasks.NewLog(p.db, p.reader, config.Limits, config.Lease, nil), p.catalog, configs, p.listener)
	a.handler, err = api.New(api.Options{
		Tasks: a.service, Skills: p.catalog, Signer: config.Signer, Push: configs != nil, Limits: config.Limits,
		Auth: a.auth, Registration: p.newRegistration(), Rooms: p.rooms,
		BaseURL: a.baseURL, Name: config.Name, ServiceID: config.ServiceID, Version: Version(), Ready: a.ready,
		GRPCAddress: a.grpcAddress,
	})
	return a, err
}

func (p *process) ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	switch fleet, err := jobs.Alive(ctx, p.db, p.config.Lease); {
	case err != nil:
		return errors.New("postgres does not answer")
	case p.keys.Fault() != "":
		return errors.New(p.keys.Fault())
	case fleet.Ready == 0 && fleet.Fault != "":
		return errors.New("no worker is ready: " + fleet.Fault)
	case fleet.Ready == 0:
		return errors.New("no worker is alive")
	}
	return nil
}

func (a *apiRole) run(ctx context.Context) error {
	defer background(ctx, func(ctx context.Context) {
		jobs.Every(ctx, identity.RefreshPeriod, "revocations", a.auth.Stored.Refresh)
	})()
	server := &http.Server{
		Handler:           a.handler,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 2)
	go func() { failed <- server.Serve(a.socket) }()
	grpcServer := a.handler.GRPC()
	defer grpcServer.Stop()
	if a.grpcSocket != nil {
		go func() { failed <- grpcServer.Serve(a.grpcSocket) }()
	}
	select {
	case err := <-failed:
		return fmt.Errorf("serve: %w", err)
	case <-ctx.Done():
	}

	time.AfterFunc(waitGrace, a.service.Close)
	if a.rooms != nil {
		a.rooms.Close()
	}
	last, cancel := until(ctx, requestGrace, a.abort)
	defer cancel()
	context.AfterFunc(last, grpcServer.Stop)
	var stopping sync.WaitGroup
	defer stopping.Wait()
	stopping.Go(grpcServer.GracefulStop)
	if server.Shutdown(last) != nil {
		return server.Close()
	}
	return nil
}

// until returns a context that outlives ctx, until timeout or abort.
func until(ctx context.Context, timeout time.Duration, abort <-chan struct{}) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	go func() {
		select {
		case <-abort:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}
