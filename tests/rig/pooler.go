package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// NewPooler starts PgBouncer in front of the server, with a pool_mode such as
// "transaction", and returns the URL that leads through it.
func (p *Postgres) NewPooler(mode string) string {
	p.t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program = "/usr/sbin/pgbouncer" // Debian's, which is off an ordinary user's PATH.
	}
	port := fixedPort()
	users := p.share("users"+port, fmt.Sprintf("%q %q\n", "postgres", p.password))
	settings := p.share("pgbouncer"+port+".ini", fmt.Sprintf(`[databases]
postgres = host=127.0.0.1 port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s
pool_mode = %s
default_pool_size = 40
server_login_retry = 1
`, p.port, port, users, mode))
	pooler := p.serve(p.urlOn(port), program, settings)
	p.t.Cleanup(func() { pooler.end(syscall.SIGKILL) })
	return p.urlOn(port)
}

// share writes a file that Postgres's account can read, and returns its path.
func (p *Postgres) share(name, content string) string {
	p.t.Helper()
	path := filepath.Join(p.dir, name)
	Check(p.t, os.WriteFile(path, []byte(content), 0o600))
	Check(p.t, os.Chmod(path, 0o644)) //nolint:gosec // The directory is private.
	return path
}
