// Package remote holds the actions that run elsewhere: an HTTP service, or an
// A2A agent. Their URLs are the operator's own, so no allowlist applies.
package remote

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/postrider/postrider/actions"
	"github.com/postrider/postrider/internal/telemetry"
	"github.com/postrider/postrider/wire"
)

const connectTimeout = 10 * time.Second

// Client makes the requests of all remote actions. It follows no redirect,
// which could carry an action's headers elsewhere.
type Client struct {
	transport *http.Transport
	limits    wire.Limits
}

// NewClient returns a client that trusts extraCAs beside the system's.
func NewClient(extraCAs []byte, limits wire.Limits) (*Client, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("read the system's CAs: %w", err)
	}
	roots.AppendCertsFromPEM(extraCAs)
	return &Client{limits: limits, transport: &http.Transport{
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:     &tls.Config{RootCAs: roots},
		TLSHandshakeTimeout: connectTimeout,
		MaxIdleConnsPerHost: 256,
		// Shorter than any common server's: a request on a connection that the
		// server is just closing has an unknown outcome.
		IdleConnTimeout:        time.Second,
		MaxResponseHeaderBytes: 64 << 10,
	}}, nil
}

// do returns a response with a 2xx status, or an *actions.Failure. who names
// the other side in that.
func (c *Client) do(ctx context.Context, who, method, url string, header http.Header, body []byte) (*http.Response, error) {
	response, err := c.roundTrip(ctx, who, method, url, header, body)
	if err == nil && response.StatusCode/100 != 2 {
		_ = response.Body.Close()
		return nil, badStatus(who, response.StatusCode)
	}
	return response, err
}

// roundTrip is do for a caller that reads a response of any status.
func (c *Client) roundTrip(ctx context.Context, who, method, url string, header http.Header, body []byte) (*http.Response, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		// The transport asks again only if it wrote nothing to the connection before.
		GetConn: func(string) { connected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, &actions.Failure{Text: who + " has no usable URL"}
	}
	maps.Copy(request.Header, header)
	telemetry.Inject(ctx, request.Header)
	request.Host = header.Get("Host")
	response, err := c.transport.RoundTrip(request)
	switch {
	case err != nil && !connected.Load():
		return nil, &actions.Failure{Text: who + " could not be reached", Unstarted: true, Cause: err}
	case err != nil:
		return nil, &actions.Failure{Text: who + " did not answer, so the outcome is unknown", Passing: true, Cause: err}
	}
	return response, nil
}

func badStatus(who string, status int) *actions.Failure {
	return &actions.Failure{
		Text:    fmt.Sprintf("%s answered HTTP %d", who, status),
		Passing: status >= 500 && status != http.StatusNotImplemented || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests,
	}
}

// readAll reads a body that must fit one event.
func (c *Client) readAll(who string, body io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(body, int64(c.limits.RequestBytes)+1))
	switch {
	case err != nil:
		return nil, brokenOff(who, err)
	case len(content) > c.limits.RequestBytes:
		return nil, c.tooMuch(who)
	}
	return content, nil
}

func (c *Client) tooMuch(who string) error {
	return &actions.Failure{Text: fmt.Sprintf("%s sent more than %d bytes for one event", who, c.limits.RequestBytes)}
}

func brokenOff(who string, cause error) error {
	return &actions.Failure{Text: who + " broke off its answer", Passing: true, Cause: cause}
}

// garbage explains a refusal by package wire of what the other side sent.
func garbage(who string, err error) error {
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		return &actions.Failure{Text: who + " sent output that is not valid: " + refusal.Message}
	}
	return err
}

func contentType(response *http.Response) (mediaType, charset string) {
	mediaType, params, _ := mime.ParseMediaType(response.Header.Get("Content-Type")) // a bad one counts as none
	return mediaType, params["charset"]
}
