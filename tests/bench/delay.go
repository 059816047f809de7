package main

import (
	"io"
	"net"
	"net/url"
	"time"

	"github.com/postrider/postrider/tests/rig"
)

// delayPostgres starts a proxy that holds back all that is sent to Postgres, and
// returns the flag that leads through it. Its processor time counts against Postrider.
func (s *stage) delayPostgres(delay time.Duration) string {
	database, err := url.Parse(s.cluster.DatabaseURL)
	rig.Check(s, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Check(s, err)
	s.Cleanup(func() { _ = listener.Close() })
	go func(address string) {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relayLate(client, address, delay)
		}
	}(database.Host)
	database.Host = listener.Addr().String()
	return "--postgres-url=" + database.String()
}

// relayLate delays each piece from its arrival, so pieces in a row do not add up.
func relayLate(client net.Conn, address string, delay time.Duration) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces := make(chan piece, 64)
	defer close(pieces)
	go func() { _, _ = io.Copy(client, server) }()
	go func() {
		defer server.Close()
		for p := range pieces {
			time.Sleep(time.Until(p.due))
			_, _ = server.Write(p.data) // The client finds a broken connection by its timeout.
		}
	}()
	buffer := make([]byte, 256<<10)
	for n, err := client.Read(buffer); err == nil; n, err = client.Read(buffer) {
		pieces <- piece{append([]byte(nil), buffer[:n]...), time.Now().Add(delay)}
	}
}
