package main

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/postrider/postrider/tests/rig"
)

// connection is one kept-alive HTTP/1.1 connection. It needs no goroutines of
// its own, unlike http.Client, and so leaves more of the cores to the product.
type connection struct {
	run     *run
	host    string
	conn    net.Conn
	replies *bufio.Reader
}

func (s *stage) dial(url string) *connection {
	scheme, host, _ := strings.Cut(url, "://")
	conn, err := net.Dial("tcp", host)
	rig.Check(s, err)
	if scheme == "https" {
		conn = tls.Client(conn, s.receiverTLS)
	}
	s.Cleanup(func() { _ = conn.Close() })
	return &connection{run: s.run, host: host, conn: conn, replies: bufio.NewReader(conn)}
}

func (c *connection) close() { _ = c.conn.Close() }

// request returns once a reply's headers have come. Each line of headers ends in CRLF.
func (c *connection) request(path, body, headers string) *http.Response {
	_, err := fmt.Fprintf(c.conn, "POST %s HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n%s\r\n%s", path, c.host, len(body), headers, body)
	rig.Check(c.run, err)
	response, err := http.ReadResponse(c.replies, nil)
	rig.Check(c.run, err)
	return response
}

// post is request that reads the whole reply.
func (c *connection) post(path, body, headers string) (status int, reply string) {
	response := c.request(path, body, headers)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	rig.Check(c.run, err)
	return response.StatusCode, string(content)
}
