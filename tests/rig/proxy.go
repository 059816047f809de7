package rig

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/url"
	"regexp"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"
)

// Proxy stands between processes and the cluster's Postgres, to cut them off
// or to stop them inside a transaction.
type Proxy struct {
	// Flag sends a process through the proxy.
	Flag string

	network, address string
	closed           context.Context

	mu    sync.Mutex
	link  context.Context // done while the proxy is cut
	cut   context.CancelFunc
	muted *atomic.Bool // of the connections made since the last Restore
	stall *Stall
	// untilDrop counts down the connections to the one that is dropped.
	untilDrop atomic.Int32
}

// Stall is a statement that the proxy stops on its way.
type Stall struct {
	statement        *regexp.Regexp
	executed         bool // Postgres gets all but the Sync
	caught, answered atomic.Bool
	released         chan struct{}
}

// NewProxy starts a proxy that passes everything on.
func (c *Cluster) NewProxy() *Proxy {
	c.t.Helper()
	config, err := pgconn.ParseConfig(c.DatabaseURL)
	Check(c.t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(c.t, err)
	closed, closeAll := context.WithCancel(context.Background())
	c.t.Cleanup(func() {
		closeAll()
		_ = listener.Close()
	})

	through := url.URL{
		Scheme: "postgres", User: url.UserPassword(config.User, config.Password),
		Host: listener.Addr().String(), Path: config.Database, RawQuery: "sslmode=disable",
	}
	p := &Proxy{Flag: "--postgres-url=" + through.String(), closed: closed}
	p.network, p.address = pgconn.NetworkAddress(config.Host, config.Port)
	p.Restore()
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if p.untilDrop.Add(-1) == 0 {
				_ = client.Close()
			} else {
				go p.relay(client)
			}
		}
	}()
	return p
}

// Cut drops every connection, and each new one until [Proxy.Restore].
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
}

// Drop hangs up on the nth connection from now, and on no other.
func (p *Proxy) Drop(n int) (dropped func() bool) {
	p.untilDrop.Store(int32(n))
	return func() bool { return p.untilDrop.Load() <= 0 }
}

// BlackHole swallows all that is sent either way, with no hang-up, also on new
// connections until [Proxy.Restore]. Those that it caught stay silent for good.
func (p *Proxy) BlackHole() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.muted.Store(true)
}

// Restore lets new connections through again after [Proxy.Cut] or [Proxy.BlackHole].
func (p *Proxy) Restore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.link, p.cut = context.WithCancel(p.closed)
	p.muted = new(atomic.Bool)
}

// StallAfter lets the next prepared statement that matches the pattern run, and
// then keeps back the Sync message that would commit it. To Postgres that is a
// client frozen inside a transaction, with its row locks.
func (p *Proxy) StallAfter(pattern string) *Stall { return p.arm(pattern, true) }

// StallBefore keeps back the next prepared statement that matches the pattern,
// with its whole pipeline, like a network that delivers a write very late.
func (p *Proxy) StallBefore(pattern string) *Stall { return p.arm(pattern, false) }

func (p *Proxy) arm(pattern string, executed bool) *Stall {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stall = &Stall{statement: regexp.MustCompile(pattern), executed: executed, released: make(chan struct{})}
	return p.stall
}

// Caught reports whether a statement has been stopped.
func (s *Stall) Caught() bool { return s.caught.Load() }

// Answered reports whether Postgres has replied since [Stall.Release].
func (s *Stall) Answered() bool { return s.answered.Load() }

// Release sends on what was kept back.
func (s *Stall) Release() { close(s.released) }

func (p *Proxy) takeStall(sql string) *Stall {
	p.mu.Lock()
	defer p.mu.Unlock()
	stall := p.stall
	if stall == nil || !stall.statement.MatchString(sql) {
		return nil
	}
	p.stall = nil
	return stall
}

func (p *Proxy) relay(client net.Conn) {
	defer client.Close()
	p.mu.Lock()
	link, hangUp := context.WithCancel(p.link)
	uncut, muted := p.link, p.muted
	p.mu.Unlock()
	defer hangUp()
	server, err := new(net.Dialer).DialContext(link, p.network, p.address)
	if err != nil {
		return
	}
	defer server.Close()
	replies := &replyWriter{Writer: mutable{client, muted}}
	go func() {
		_, _ = io.Copy(replies, server)
		hangUp()
	}()
	go func() {
		_ = p.forward(link, mutable{server, muted}, bufio.NewReader(client), replies)
		hangUp()
	}()
	<-link.Done()
	if muted.Load() {
		<-uncut.Done()
	}
}

// mutable is a writer that can be made to swallow its input.
type mutable struct {
	io.Writer
	muted *atomic.Bool
}

func (w mutable) Write(data []byte) (int, error) {
	if w.muted.Load() {
		return len(data), nil
	}
	return w.Writer.Write(data)
}

// replyWriter tells a released stall that Postgres has replied.
type replyWriter struct {
	io.Writer
	awaited atomic.Pointer[Stall]
}

func (w *replyWriter) Write(data []byte) (int, error) {
	if stall := w.awaited.Swap(nil); stall != nil {
		stall.answered.Store(true)
	}
	return w.Writer.Write(data)
}

// forward passes on a client's messages, a pipeline at a time, until either side fails.
func (p *Proxy) forward(link context.Context, server io.Writer, client *bufio.Reader, replies *replyWriter) error {
	prepared := map[string]string{}
	var pipeline bytes.Buffer
	var stall *Stall
	// Each message is a type byte, a length and a body; the first has no type byte.
	for typeBytes := 0; ; typeBytes = 1 {
		head, err := client.Peek(typeBytes + 4)
		if err != nil {
			return err
		}
		message := make([]byte, typeBytes+int(binary.BigEndian.Uint32(head[typeBytes:])))
		if _, err := io.ReadFull(client, message); err != nil {
			return err
		}
		fields := bytes.SplitN(message[typeBytes+4:], []byte{0}, 3)
		switch message[0] {
		case 'P': // Parse: a statement's name and text
			prepared[string(fields[0])] = string(fields[1])
		case 'B': // Bind: a portal and a statement's name
			if stall == nil {
				stall = p.takeStall(prepared[string(fields[1])])
			}
		case 'D', 'E': // Describe, Execute
		default: // Sync, or a message that stands alone
			if stall != nil {
				stall.hold(link, server, &pipeline)
				replies.awaited.Store(stall)
				stall = nil
			}
			if _, err := server.Write(append(pipeline.Bytes(), message...)); err != nil {
				return err
			}
			pipeline.Reset()
			continue
		}
		pipeline.Write(message)
	}
}

func (s *Stall) hold(link context.Context, server io.Writer, pipeline *bytes.Buffer) {
	if s.executed {
		_, _ = pipeline.WriteTo(server) // The next write reports a failure.
	}
	s.caught.Store(true)
	select {
	case <-s.released:
	case <-link.Done():
	}
}
