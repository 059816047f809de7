package main

import (
	"bufio"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"github.com/postrider/postrider/tests/rig"
)

const rpcPath = "/a2a/v1"

// encodeCall returns the body of a JSON-RPC request.
func (r *run) encodeCall(method string, params rig.Object) string {
	body, err := json.Marshal(rig.Object{"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
	rig.Check(r, err)
	return string(body)
}

func callHeaders(token string) string {
	return "Authorization: Bearer " + token + "\r\nA2A-Version: 1.0\r\nContent-Type: application/json\r\n"
}

// call sends a JSON-RPC request that must succeed, and returns the whole reply.
func (s *stage) call(c *connection, body string) string { return s.callAs(c, s.callers[0], body) }

func (s *stage) callAs(c *connection, headers, body string) string {
	status, reply := c.post(rpcPath, body, headers)
	if status != http.StatusOK || !strings.Contains(reply, `"result":`) {
		s.Fatalf("a call got HTTP %d %s", status, reply)
	}
	return reply
}

// timeCall returns a call's result and its milliseconds, which leave out our own parsing.
func (s *stage) timeCall(c *connection, method string, params rig.Object) (gjson.Result, float64) {
	body := s.encodeCall(method, params)
	start := time.Now()
	reply := s.call(c, body)
	took := millisecondsSince(start)
	return gjson.Get(reply, "result"), took
}

func millisecondsSince(start time.Time) float64 { return time.Since(start).Seconds() * 1000 }

// stream is the server-sent events of one call, on a connection of its own.
type stream struct {
	run   *run
	lines *bufio.Scanner
}

// openStream takes further headers as [connection.request] does.
func (s *stage) openStream(method string, params rig.Object, headers string) *stream {
	response := s.dial(s.api.URL()).request(rpcPath, s.encodeCall(method, params), s.callers[0]+headers) //nolint:bodyclose // It ends with its connection.
	lines := bufio.NewScanner(response.Body)
	if response.Header.Get("Content-Type") != "text/event-stream" {
		lines.Scan()
		s.Fatalf("%s got HTTP %d %s", method, response.StatusCode, lines.Text())
	}
	return &stream{s.run, lines}
}

// next returns the data of the next event, or false at the stream's end.
func (s *stream) next() (data string, ok bool) {
	for s.lines.Scan() {
		if data, ok := strings.CutPrefix(s.lines.Text(), "data: "); ok {
			return data, true
		}
	}
	rig.Check(s.run, s.lines.Err())
	return "", false
}

// eachChunk reads to the end, and fails unless n artifact updates came and the task completed.
func (s *stream) eachChunk(n int, visit func(data string)) {
	chunks, last := 0, ""
	for data, ok := s.next(); ok; data, ok = s.next() {
		if last = data; strings.Contains(data, `"artifactUpdate"`) {
			chunks++
			visit(data)
		}
	}
	if chunks != n || !strings.Contains(last, rig.Completed) {
		s.run.Fatalf("a stream had %d of %d chunks, and ended with %s", chunks, n, last)
	}
}
