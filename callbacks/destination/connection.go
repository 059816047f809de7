package destination

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

const (
	maxHeaderBytes = 64 << 10
	maxReplyBytes  = 4 << 10
	// A usual callback and its headers leave in one write, which a socket takes at once.
	writeBufferBytes = 8 << 10

	// A 2xx body is read only to keep the connection, so it gets little time.
	successBodyWait = 50 * time.Millisecond
	errorBodyWait   = time.Second
)

var writeBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, writeBufferBytes) }}

// connection carries one exchange at a time.
type connection struct {
	net.Conn
	socket    net.Conn // under any TLS
	budget    io.LimitedReader
	answers   *bufio.Reader
	idleSince time.Time
}

func newConnection(conn, socket net.Conn) *connection {
	c := &connection{Conn: conn, socket: socket, budget: io.LimitedReader{R: conn}}
	c.answers = bufio.NewReaderSize(&c.budget, 1<<10)
	return c
}

// close skips TLS's goodbye, which a frozen receiver would hold up.
func (c *connection) close() { _ = c.socket.Close() }

// exchange sends a request and reads its answer. A receiver may refuse a large
// body without reading it, so the answer is then read during the write.
func (c *connection) exchange(request *http.Request, secrets []string) (result Result, reusable bool, err error) {
	written := make(chan error, 1)
	if request.ContentLength <= writeBufferBytes {
		written <- c.write(request)
	} else {
		go func() { written <- c.write(request) }()
	}
	result, reusable, err = c.read(secrets)
	// After a refusal the rest of the body is of no use. But a receiver may
	// acknowledge first and read afterwards, and the event is then never sent again.
	if len(written) == 0 && result.Status/100 != 2 {
		_ = c.SetWriteDeadline(time.Now())
	}
	return result, <-written == nil && reusable, err
}

func (c *connection) write(request *http.Request) error {
	buffer := writeBuffers.Get().(*bufio.Writer)
	defer writeBuffers.Put(buffer)
	buffer.Reset(c.Conn)
	defer buffer.Reset(nil)
	if err := request.Write(buffer); err != nil {
		return err
	}
	return buffer.Flush()
}

func (c *connection) read(secrets []string) (result Result, reusable bool, err error) {
	c.budget.N = maxHeaderBytes
	var response *http.Response
	for response == nil || response.StatusCode/100 == 1 && response.StatusCode != http.StatusSwitchingProtocols {
		//nolint:bodyclose // Closing would read a body to its end, however long. The connection is closed instead.
		if response, err = http.ReadResponse(c.answers, nil); err != nil {
			return Result{}, false, err
		}
	}
	result.Status, c.budget.N = response.StatusCode, maxHeaderBytes
	switch {
	case result.Status < http.StatusOK:
	case result.Status >= http.StatusMultipleChoices:
		result.RetryAfter = parseRetryAfter(response.Header.Get("Retry-After"), time.Now())
		_ = c.SetReadDeadline(time.Now().Add(errorBodyWait))
		page, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+cutMargin))
		result.Reply, reusable = redact(page, err == nil, secrets), err == nil && len(page) < maxReplyBytes
	case response.ContentLength == 0:
		reusable = true
	default:
		_ = c.SetReadDeadline(time.Now().Add(successBodyWait))
		_, err := io.CopyN(io.Discard, response.Body, maxReplyBytes)
		reusable = errors.Is(err, io.EOF)
	}
	return result, reusable && !response.Close, nil
}

// quiet reports whether the receiver has neither hung up nor said more since
// its last answer. Anything more would pass for the next one.
func (c *connection) quiet() bool {
	_ = c.SetReadDeadline(time.Unix(0, 1)) // A read then gives only what is buffered.
	_, err := c.answers.Peek(1)
	return errors.Is(err, os.ErrDeadlineExceeded) && !readable(c.socket)
}
