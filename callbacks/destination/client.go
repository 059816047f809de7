package destination

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	idleTimeout      = 50 * time.Second // Under the minute that many load balancers allow.
	maxIdleTotal     = 2048
	maxHeaderBytes   = 64 << 10
	writeBufferBytes = 8 << 10 // A usual callback and its headers leave in one write.
	tlsSessions      = 1024
)

// Client makes callback attempts over kept-alive HTTP/1.1 connections. It
// follows no redirect and uses no proxy. It is safe for concurrent use.
type Client struct {
	policy    *Policy
	timeout   time.Duration
	transport *http.Transport
	tls       *tls.Config
	resolver  *net.Resolver // Nil is the system's.

	renewed  sync.Map // From host[:port] to its pool's name; see abandonPool.
	renewals atomic.Uint64
}

// dialOrder tells the dialer where to connect and by when. The transport
// detaches a dial from its request's deadline, but keeps the context's values.
type dialOrder struct {
	target
	deadline time.Time
}

type dialOrderKey struct{}

// NewClient returns a client that trusts the system's CAs and the PEM
// certificates in extraCAs, ends each attempt after timeout, and keeps up to
// idlePerHost idle connections to each origin.
func NewClient(policy *Policy, extraCAs []byte, timeout time.Duration, idlePerHost int) (*Client, error) {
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
	c.transport = &http.Transport{
		DialContext:            c.dial,
		DialTLSContext:         c.dial,
		DisableCompression:     true,
		MaxIdleConns:           max(maxIdleTotal, idlePerHost),
		MaxIdleConnsPerHost:    idlePerHost,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
		WriteBufferSize:        writeBufferBytes,
	}
	return c, nil
}

// Close closes the idle connections. Attempts under way run to their end.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Post makes one attempt, if the policy allows the URL and the address that it
// leads to. The secrets are kept out of the result. After a failed or early
// answer the transport may still be reading header and body, so do not change them.
func (c *Client) Post(ctx context.Context, rawURL string, header http.Header, body []byte, secrets ...string) Result {
	start := time.Now()
	result := c.post(ctx, start.Add(c.timeout), rawURL, header, body, secrets)
	result.Duration = time.Since(start)
	return result
}

func (c *Client) post(ctx context.Context, deadline time.Time, rawURL string, header http.Header, body []byte, secrets []string) Result {
	to, err := c.policy.vet(rawURL)
	if err != nil {
		return failed(err)
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()

	if header == nil {
		header = http.Header{}
	}
	host := to.url.Host
	pool := c.pool(host)
	to.url.Host = pool
	request := http.Request{Method: http.MethodPost, URL: to.url, Host: host, Header: header, ContentLength: int64(len(body))}
	if len(body) > 0 {
		// GetBody lets the transport move to another connection if it could write nothing.
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		request.Body, _ = request.GetBody()
	}

	response, err := c.transport.RoundTrip(request.WithContext(context.WithValue(ctx, dialOrderKey{}, dialOrder{to, deadline})))
	if err == nil {
		return answered(response, cancel, secrets)
	}
	if ctx.Err() != nil {
		err = ctx.Err() // The transport returns the caller's cause, which may be any error.
	}
	result := failed(err)
	if result.Failure == Timeout {
		c.abandonPool(host, pool)
	}
	return result
}

// pool returns the name under which the transport keeps host's connections.
func (c *Client) pool(host string) string {
	if name, ok := c.renewed.Load(host); ok {
		return name.(string)
	}
	return host
}

// abandonPool gives host new connections after a timeout, since whatever froze
// one has likely frozen its idle siblings. The transport can close idle
// connections only for all hosts at once, but it pools them by the URL's host,
// which dial ignores. So a new name there is an empty pool; attempts under way
// are not disturbed, and the old pool's connections expire unused.
func (c *Client) abandonPool(host, pool string) {
	if c.pool(host) != pool {
		return
	}
	// No allowed host ends in a number, so this name is never a real one's.
	name := "pool." + strconv.FormatUint(c.renewals.Add(1), 10)
	c.renewed.Store(host, name)
	time.AfterFunc(c.timeout+2*idleTimeout, func() { c.renewed.CompareAndDelete(host, name) })
}

// dial vets each address between resolving and connecting, so a name cannot
// change its answer after the check.
func (c *Client) dial(ctx context.Context, network, _ string) (net.Conn, error) {
	order := ctx.Value(dialOrderKey{}).(dialOrder)
	ctx, cancel := context.WithDeadline(ctx, order.deadline)
	defer cancel()

	plain := order.url.Scheme == "http"
	dialer := net.Dialer{Resolver: c.resolver, Control: func(_, address string, _ syscall.RawConn) error {
		dialled, _ := netip.ParseAddrPort(address) // The zero address is refused.
		return c.policy.vetAddress(dialled.Addr(), plain)
	}}
	conn, err := dialer.DialContext(ctx, network, net.JoinHostPort(order.host, order.port))
	if err != nil {
		return nil, err
	}
	if plain {
		return newExactConn(conn), nil
	}
	config := c.tls.Clone()
	config.ServerName = order.host
	secured := tls.Client(conn, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, &handshakeError{err}
	}
	return newExactConn(secured), nil
}

// exactConn keeps the transport from reading past the end of an answer. The
// transport logs whatever it holds beyond that end, and a page with a wrong
// Content-Length may repeat a credential there. This way it holds one byte.
type exactConn struct {
	net.Conn
	buffered *bufio.Reader
}

func newExactConn(conn net.Conn) *exactConn { return &exactConn{conn, bufio.NewReader(conn)} }

func (c *exactConn) Read(p []byte) (int, error) { return c.buffered.Read(p[:min(len(p), 1)]) }
