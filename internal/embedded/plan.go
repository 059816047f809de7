package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	// stopTimeout is how long a clean shutdown may take before Postgres is
	// killed. Nothing committed is lost either way.
	stopTimeout = time.Minute
	// quotedLogLines is how much of Postgres's log an error repeats.
	quotedLogLines = 10
)

// serverSettings are given on the command line, where they outrank any file.
var serverSettings = []string{
	"listen_addresses=" + loopback,
	"unix_socket_directories=",
	"fsync=on",
	"synchronous_commit=on",
	"max_connections=400",
	"shared_buffers=256MB",
	"max_wal_size=2GB",
}

// plan is what the supervisor runs. It travels on a command line, so it holds no secret.
type plan struct {
	Cluster cluster
	Account *syscall.Credential
	BinDir  string
	Port    string
}

// run creates the cluster's data if there is none, and serves it until ctx ends.
func (p plan) run(ctx context.Context) error {
	dir, err := os.Open(p.Cluster.Dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	// Every Postgres process inherits this lock, so a start that follows a
	// killed owner waits here until the old server has finished shutting down.
	for err := tryLock(dir); err != nil; err = tryLock(dir) {
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}

	if !p.Cluster.hasData() {
		if err := p.createData(ctx, dir); err != nil {
			return err
		}
	}
	args := []string{"-D", p.reach(dataDir), "-p", p.Port}
	for _, setting := range serverSettings {
		args = append(args, "-c", setting)
	}
	if err := p.execute(ctx, dir, "postgres", args...); err != nil {
		return err
	}
	return errors.New("the embedded Postgres was shut down from outside")
}

// createData builds the data beside its final place, so that an interrupted
// first start leaves nothing that could be taken for a database.
func (p plan) createData(ctx context.Context, dir *os.File) error {
	const unfinishedDir = dataDir + ".new"
	unfinished := p.Cluster.path(unfinishedDir)
	if err := errors.Join(os.RemoveAll(unfinished), os.Mkdir(unfinished, 0o700)); err != nil {
		return err
	}
	if p.Account != nil {
		uid, gid := int(p.Account.Uid), int(p.Account.Gid)
		// The account may pass through our directory, but not list or change it.
		err := errors.Join(dir.Chmod(0o711), os.Lchown(unfinished, uid, gid), os.Lchown(p.Cluster.path(passwordFile), uid, gid))
		if err != nil {
			return err
		}
	}
	args := []string{
		"-D", p.reach(unfinishedDir), "--username", superuser, "--pwfile", p.reach(passwordFile),
		"--auth", "scram-sha-256", "--locale", "C", "--encoding", "UTF8",
	}
	if p.Cluster.Throwaway {
		args = append(args, "--no-sync")
	}
	if err := p.execute(ctx, dir, "initdb", args...); err != nil {
		return err
	}
	if err := os.Rename(unfinished, p.Cluster.path(dataDir)); err != nil {
		return err
	}
	if err := syncFile(p.Cluster.path(passwordFile)); err != nil {
		return err
	}
	return dir.Sync()
}

func syncFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// reach returns the path by which Postgres finds an entry of the cluster.
func (p plan) reach(entry string) string {
	if p.Account != nil && inheritedDir != "" {
		return filepath.Join(inheritedDir, entry)
	}
	return p.Cluster.path(entry)
}

// execute runs one of Postgres's programs to its end, and interrupts it when ctx ends.
func (p plan) execute(ctx context.Context, dir *os.File, program string, args ...string) error {
	log, err := os.OpenFile(p.Cluster.path(logFile), os.O_CREATE|os.O_TRUNC|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	cmd := postgresCommand(ctx, p.Account, filepath.Join(p.BinDir, program), args...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.ExtraFiles = []*os.File{dir}
	// SIGINT is Postgres's fast shutdown: it does not wait for clients to leave.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGINT) }
	cmd.WaitDelay = stopTimeout
	endWithSupervisor(cmd.SysProcAttr)

	err = cmd.Run()
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	output, _ := os.ReadFile(log.Name()) // The failure is worth reporting without its log.
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	return fmt.Errorf("%s: %w\n%s", program, err, strings.Join(lines[max(0, len(lines)-quotedLogLines):], "\n"))
}
