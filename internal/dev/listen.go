package dev

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/postrider/postrider/receiver"
)

// ListenOptions says how to listen.
type ListenOptions struct {
	// Receiver says whose callbacks to accept. Its URL defaults to that of Address.
	Receiver receiver.Options
	// Address is where to serve plain HTTP.
	Address string
	// JSON prints each event as one line of JSON.
	JSON bool
	// Out gets only events. Notes gets the rest.
	Out, Notes io.Writer
}

// Listen prints the verified callbacks of another process until ctx ends.
func Listen(ctx context.Context, o ListenOptions) error {
	listener, err := net.Listen("tcp", o.Address)
	if err != nil {
		return fmt.Errorf("--address: %w; give a free address of this machine, or 127.0.0.1:0 for any free port", err)
	}
	defer func() { _ = listener.Close() }()
	if o.Receiver.URL == "" && listener.Addr().(*net.TCPAddr).IP.IsUnspecified() {
		return errors.New("--url: needed with an --address on all interfaces; give the URL by which the server reaches this machine")
	}
	o.Receiver.URL = cmp.Or(o.Receiver.URL, "http://"+listener.Addr().String()+"/hook")

	out, notes := &screen{out: o.Out}, &screen{out: o.Notes}
	show := out.verified
	if o.JSON {
		show = out.verifiedJSON
	}
	o.Receiver.OnError = func(_ *http.Request, err error) { notes.refused(err) }
	handler, err := receiver.New(o.Receiver, func(_ context.Context, event receiver.Event) error { return show(event) })
	if err != nil {
		return fmt.Errorf("%w; check --server, --principal and --url", err)
	}
	public, err := url.Parse(o.Receiver.URL)
	if err != nil {
		return err
	}
	notes.listening(listener.Addr().String(), o.Receiver, handler.EndpointID(), serverFlags(public))

	server := &http.Server{Handler: handler, ReadHeaderTimeout: headerTimeout}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// serverFlags returns the flags that let a server send callbacks to a URL.
func serverFlags(to *url.URL) string {
	host := to.Hostname()
	flags := "--callback-allowed-host " + host
	switch address := net.ParseIP(host); {
	case host == "localhost":
		flags += " --callback-allowed-network 127.0.0.1/32 --callback-allowed-network ::1/128"
	case address.To4() != nil:
		flags += " --callback-allowed-network " + host + "/32"
	case address != nil:
		flags += " --callback-allowed-network " + host + "/128"
	case to.Scheme == "http":
		flags += " --callback-allowed-network <the network of " + host + ">"
	}
	if to.Scheme == "http" {
		flags += " --callback-allow-http"
	}
	return flags
}
