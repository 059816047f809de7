package rig

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
)

// Serve starts an HTTPS server that the workers trust, and returns its origin.
// It is for a test whose callbacks are too many for a [Receiver] to keep.
func (c *Cluster) Serve(handler http.Handler) string {
	server := httptest.NewUnstartedServer(handler)
	server.TLS = c.TLS.Clone()
	server.TLS.NextProtos = []string{"http/1.1"}
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) // Killed workers break off handshakes.
	server.StartTLS()
	c.t.Cleanup(func() {
		_ = server.Config.Close() // Ends the requests that the handler is holding.
		server.Close()
	})
	return server.URL
}
