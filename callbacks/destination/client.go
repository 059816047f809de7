package destination

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"syscall"
	"time"
)

const tlsSessions = 1024

// Client makes callback attempts over kept-alive HTTP/1.1 connections. It
// follows no redirect and uses no proxy. It is safe for concurrent use.
//
// It uses net/http's wire format but not its Transport, which costs two more
// goroutines a connection, cannot drop one origin's connections, and logs what
// follows an answer, where a credential may be repeated.
type Client struct {
	policy   *Policy
	timeout  time.Duration
	tls      *tls.Config
	resolver *net.Resolver // Nil is the system's.
	idle     pool
}

// NewClient returns a client that trusts the system's CAs and the PEM
// certificates in extraCAs, ends each attempt after timeout, and keeps up to
// maxIdle idle connections.
func NewClient(policy *Policy, extraCAs []byte, timeout time.Duration, maxIdle int) (*Client, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("load the system's CAs: %w", err)
	}
	if len(extraCAs) > 0 && !roots.AppendCertsFromPEM(extraCAs) {
		return nil, errors.New("the extra CAs hold no PEM certificate")
	}
	c := &Client{policy: policy, timeout: timeout}
	c.tls = &tls.Config{
		RootCAs:                     roots,
		MinVersion:                  tls.VersionTLS12,
		NextProtos:                  []string{"http/1.1"},
		ClientSessionCache:          tls.NewLRUClientSessionCache(tlsSessions),
		DynamicRecordSizingDisabled: true, // It would split a callback into several writes.
	}
	c.idle.size, c.idle.byOrigin = maxIdle, map[string][]*connection{}
	return c, nil
}

// Close closes the idle connections. Attempts under way run to their end.
func (c *Client) Close() { c.idle.closeOlderThan(0) }

// Post makes one attempt, if the policy allows the URL and the address that it
// leads to. The secrets are kept out of the result.
func (c *Client) Post(ctx context.Context, rawURL string, header http.Header, body []byte, secrets ...string) Result {
	start := time.Now()
	result, err := c.post(ctx, start.Add(c.timeout), rawURL, header, body, secrets)
	if err != nil {
		result = failed(cmp.Or(ctx.Err(), err))
	}
	result.Duration = time.Since(start)
	return result
}

func (c *Client) post(ctx context.Context, deadline time.Time, rawURL string, header http.Header, body []byte, secrets []string) (Result, error) {
	to, err := c.policy.vet(rawURL)
	if err != nil {
		return Result{}, err
	}
	origin := to.origin()
	conn := c.idle.take(origin)
	if conn == nil {
		if conn, err = c.dial(ctx, to, deadline); err != nil {
			return Result{}, err
		}
	}
	_ = conn.SetDeadline(deadline) // A dead connection fails the exchange.
	stop := context.AfterFunc(ctx, conn.close)
	request := http.Request{Method: http.MethodPost, URL: to.url, Header: header, ContentLength: int64(len(body))}
	if len(body) > 0 {
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	result, reusable, err := conn.exchange(&request, secrets)
	if stop() && reusable {
		c.idle.put(origin, conn)
	} else {
		conn.close()
	}
	if err != nil && !time.Now().Before(deadline) {
		c.idle.closeAll(origin) // Whatever froze one has likely frozen its siblings.
		err = context.DeadlineExceeded
	}
	return result, err
}

// dial vets each address between resolving and connecting, so a name cannot
// change its answer after the check.
func (c *Client) dial(ctx context.Context, to target, deadline time.Time) (*connection, error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()

	plain := to.url.Scheme == "http"
	dialer := net.Dialer{Resolver: c.resolver, Control: func(_, address string, _ syscall.RawConn) error {
		dialled, _ := netip.ParseAddrPort(address) // The zero address is refused.
		return c.policy.vetAddress(dialled.Addr(), plain)
	}}
	socket, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(to.host, to.port))
	if err != nil {
		return nil, err
	}
	if plain {
		return newConnection(socket, socket), nil
	}
	config := c.tls.Clone()
	config.ServerName = to.host
	secured := tls.Client(socket, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, &handshakeError{err}
	}
	return newConnection(secured, socket), nil
}
