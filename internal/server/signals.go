package server

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// Signals returns a context that the first SIGINT or SIGTERM ends, and a
// channel that the second closes. A third has its usual effect.
func Signals() (context.Context, <-chan struct{}) {
	ctx, drain := context.WithCancel(context.Background())
	abort := make(chan struct{})
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		drain()
		<-signals
		signal.Stop(signals)
		close(abort)
	}()
	return ctx, abort
}
