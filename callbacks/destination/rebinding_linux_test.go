package destination

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// movedAnswers turns the name server's 127.0.0.1 into 127.0.0.2.
type movedAnswers struct{ *net.UDPConn }

func (c movedAnswers) Read(p []byte) (int, error) {
	n, err := c.UDPConn.Read(p)
	copy(p, strings.Replace(string(p[:n]), "\x7f\x00\x00\x01", "\x7f\x00\x00\x02", 1))
	return n, err
}

// Only Linux has a second loopback address without being asked.
func TestANameThatMovesToABlockedAddressIsRefused(t *testing.T) {
	t.Parallel()
	r := newReceiver(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Connection", "close") })
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", strings.Replace(r.Listener.Addr().String(), "127.0.0.1", "127.0.0.2", 1))
	if err != nil {
		t.Fatal(err)
	}
	inside := &httptest.Server{Listener: listener, Config: &http.Server{ //nolint:gosec // It is never meant to be reached.
		ConnState: func(net.Conn, http.ConnState) { t.Error("the blocked address was dialled") },
	}}
	inside.Start()
	t.Cleanup(inside.Close)

	client, _ := r.client(t, loopbackPolicy(t), patient)
	expect(t, post(t, client, r.named("example.com")), http.StatusOK, "", "")

	dial := client.resolver.Dial
	client.resolver = &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return movedAnswers{conn.(*net.UDPConn)}, nil
	}}
	expect(t, post(t, client, r.named("example.com")), 0, Refused, "loopback")
}
