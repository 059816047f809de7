package rig

import (
	"context"
	"crypto/rand"
	mathrand "math/rand/v2"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/jackc/pgx/v5"

	"github.com/postrider/postrider/internal/embedded"
)

// Postgres is a server of one test's own, which keeps its port and its data
// when it is stopped, crashed and started again. Call its methods from one
// goroutine at a time.
type Postgres struct {
	t                   T
	programs            *embedded.Programs
	dir, port, password string
	settings            []string
	server              *daemon
}

// NewPostgres starts a server, with any settings such as "max_connections=50".
// Give its URL to [NewOn].
func NewPostgres(t T, settings ...string) *Postgres {
	t.Helper()
	p := newPostgres(t, rand.Text(), settings)
	p.run("initdb", "-D", p.data(), "--username=postgres", "--pwfile="+p.share("password", p.password),
		"--auth=scram-sha-256", "--locale=C", "--encoding=UTF8", "--no-sync")
	p.Start()
	return p
}

func newPostgres(t T, password string, settings []string) *Postgres {
	t.Helper()
	dir, err := os.MkdirTemp("", "postrider-rig-") // Postgres's account cannot reach t.TempDir.
	Check(t, err)
	p := &Postgres{t: t, dir: dir, port: fixedPort(), password: password, settings: settings}
	t.Cleanup(func() {
		p.Crash()
		Check(t, os.RemoveAll(dir))
	})
	p.programs, err = embedded.FindPrograms(context.Background(), dir)
	Check(t, err)
	return p
}

// URL connects as the superuser. With others, it lists their addresses too.
func (p *Postgres) URL(others ...*Postgres) string {
	ports := []string{p.port}
	for _, other := range others {
		ports = append(ports, other.port)
	}
	return p.urlOn(ports...)
}

func (p *Postgres) urlOn(ports ...string) string {
	address := url.URL{
		Scheme: "postgres", User: url.UserPassword("postgres", p.password),
		Host: "127.0.0.1:" + strings.Join(ports, ",127.0.0.1:"), Path: "/postgres", RawQuery: "sslmode=disable",
	}
	return address.String()
}

// Start starts a server that is down, and waits until it answers.
func (p *Postgres) Start() {
	p.t.Helper()
	args := []string{"-D", p.data(), "-p", p.port}
	defaults := []string{"listen_addresses=127.0.0.1", "unix_socket_directories=", "max_connections=200", "shared_buffers=64MB"}
	for _, setting := range append(defaults, p.settings...) {
		args = append(args, "-c", setting)
	}
	p.server = p.serve(p.URL(), "postgres", args...)
}

// Stop shuts the server down cleanly, without waiting for its clients to leave.
func (p *Postgres) Stop() { p.server.end(syscall.SIGINT) }

// Crash ends the server with no checkpoint, so that [Postgres.Start] has to replay its log.
func (p *Postgres) Crash() { p.server.end(syscall.SIGQUIT) }

// NewStandby starts a copy of the server that follows it, and returns once no
// commit is acknowledged before the copy has it.
func (p *Postgres) NewStandby() *Postgres {
	p.t.Helper()
	standby := newPostgres(p.t, p.password, p.settings)
	standby.run("pg_basebackup", "-D", standby.data(), "-d", p.URL(), "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	standby.Start()
	Check(p.t, execute(p.URL(), "ALTER SYSTEM SET synchronous_standby_names = '*'"))
	Check(p.t, execute(p.URL(), "SELECT pg_reload_conf()"))
	Eventually(p.t, "the standby is synchronous", func() bool {
		return execute(p.URL(), "DO $$BEGIN ASSERT EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync'); END$$") == nil
	})
	return standby
}

// Promote makes a standby writable, and waits for that.
func (p *Postgres) Promote() {
	p.t.Helper()
	Check(p.t, execute(p.URL(), "SELECT pg_promote()"))
}

func (p *Postgres) data() string { return filepath.Join(p.dir, "data") }

func (p *Postgres) run(program string, args ...string) {
	p.t.Helper()
	if output, err := p.programs.Command(context.Background(), program, args...).CombinedOutput(); err != nil {
		p.t.Fatalf("%s: %v\n%s", program, err, output)
	}
}

// daemon is a program that runs as Postgres's account.
type daemon struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// serve starts a program and waits until a query to address is answered.
func (p *Postgres) serve(address, program string, args ...string) *daemon {
	p.t.Helper()
	log, err := os.CreateTemp(p.dir, "log")
	Check(p.t, err)
	defer log.Close()
	d := &daemon{cmd: p.programs.Command(context.Background(), program, args...), exited: make(chan struct{})}
	d.cmd.Stdout, d.cmd.Stderr = log, log
	Check(p.t, d.cmd.Start())
	go func() {
		_ = d.cmd.Wait() // An early exit is reported below, with the log.
		close(d.exited)
	}()
	Eventually(p.t, program+" answers", func() bool {
		select {
		case <-d.exited:
			output, _ := os.ReadFile(log.Name())
			p.t.Fatalf("%s exited:\n%s", program, output)
		default:
		}
		return execute(address, "SELECT") == nil
	})
	return d
}

func (d *daemon) end(signal os.Signal) {
	if d != nil {
		_ = d.cmd.Process.Signal(signal) // It fails only if the process has exited.
		<-d.exited
	}
}

func execute(address, sql string) error {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, address)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	return err
}

// Ports come from below the range that the kernel hands out, so that none is
// given away while its server is down.
const firstPort, portCount = 20000, 12000

var (
	portOffset = mathrand.N(portCount) //nolint:gosec // It only keeps test runs apart.
	portsTried atomic.Int64
)

func fixedPort() string {
	for {
		port := strconv.Itoa(firstPort + (portOffset+int(portsTried.Add(1)))%portCount)
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			_ = listener.Close()
			return port
		}
	}
}
