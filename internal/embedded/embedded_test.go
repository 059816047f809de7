package embedded

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// ownerArgument makes the test binary act as a program that owns a server.
const ownerArgument = "own-postgres"

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == ownerArgument {
		if err := own(os.Args[2]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

// own prints its server's URL and, once interrupted, still needs the server, as a drain does.
func own(dir string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	postgres, err := Start(ctx, dir)
	if err != nil {
		return err
	}
	fmt.Println(postgres.URL())
	<-ctx.Done()
	_, err = query(postgres.URL(), "SELECT pg_sleep(0.2)::text")
	return errors.Join(err, postgres.Stop())
}

func TestDataOutlivesTheServerUnderAPrivateDirectory(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	check(t, os.Chmod(home, 0o700))
	dir := filepath.Join(home, "my clone", "storage")

	first := mustStart(t, dir)
	mustQuery(t, first.URL(), "SELECT lo_from_bytea(4242, 'kept')::text")
	if _, err := Start(t.Context(), dir); !errors.Is(err, ErrInUse) || !strings.Contains(err.Error(), dir) {
		t.Errorf("a start beside a running server: got %v, want ErrInUse naming %s", err, dir)
	}
	check(t, first.Stop())
	if listens(t, first.URL()) {
		t.Error("the server still listens after Stop")
	}

	second := mustStart(t, dir)
	if got := mustQuery(t, second.URL(), "SELECT convert_from(lo_get(4242), 'UTF8')"); got != "kept" {
		t.Errorf("after a restart: got %q, want kept", got)
	}
	check(t, second.Stop())

	password := filepath.Join(dir, "postgres", passwordFile)
	for path, want := range map[string]os.FileMode{home: 0o700, dir: 0o700, password: 0o600} {
		info, err := os.Stat(path)
		check(t, err)
		if got := info.Mode().Perm(); got != want {
			t.Errorf("%s has mode %o, want %o", path, got, want)
		}
	}

	check(t, os.WriteFile(password, []byte("wrong\n"), 0o600))
	if _, err := Start(t.Context(), dir); err == nil || !strings.Contains(err.Error(), password) {
		t.Errorf("a start with the wrong password: got %v, want an error naming %s", err, password)
	}
}

func TestServerIsDurableLocalAndIndependentOfTheStartContext(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	postgres, err := Start(ctx, "")
	cancel()
	check(t, err)
	t.Cleanup(func() { check(t, postgres.Stop()) })

	for setting, want := range map[string]string{
		"fsync": "on", "synchronous_commit": "on", "listen_addresses": "127.0.0.1",
		"unix_socket_directories": "", "max_connections": "400", "server_encoding": "UTF8",
	} {
		if got := mustQuery(t, postgres.URL(), "SHOW "+setting); got != want {
			t.Errorf("%s is %q, want %q", setting, got, want)
		}
	}
}

func TestInterruptedFirstStartCanBeRepeated(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		defer cancel()
		for ctx.Err() == nil {
			if begun, _ := filepath.Glob(filepath.Join(dir, "postgres", "data*", "PG_VERSION")); begun != nil {
				return
			}
			time.Sleep(time.Millisecond)
		}
	}()
	if postgres, err := Start(ctx, dir); err == nil {
		check(t, postgres.Stop()) // The start outran the interruption.
	} else if !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	mustQuery(t, mustStart(t, dir).URL(), "SELECT 'works'")
}

func TestCtrlCLeavesTheServerToItsOwner(t *testing.T) {
	t.Parallel()
	owner, address := startOwner(t, "", t.TempDir())
	check(t, syscall.Kill(-owner.Process.Pid, syscall.SIGINT))
	check(t, owner.Wait())
	if listens(t, address) {
		t.Error("the server outlived its owner")
	}
}

func TestKilledOwnerLeavesNoThrowawayServer(t *testing.T) {
	t.Parallel()
	temp := t.TempDir()
	owner, address := startOwner(t, "", temp)
	check(t, syscall.Kill(-owner.Process.Pid, syscall.SIGKILL))

	for deadline := time.Now().Add(time.Minute); ; time.Sleep(pollInterval) {
		left, err := os.ReadDir(temp)
		check(t, err)
		if len(left) == 0 && !listens(t, address) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("the server or its files %v outlived their owner", left)
		}
	}
}

func TestStartWaitsForTheServerOfAKilledOwner(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	owner, address := startOwner(t, dir, t.TempDir())
	mustQuery(t, address, "SELECT lo_from_bytea(4242, 'kept')::text")
	postmaster, err := strconv.Atoi(mustQuery(t, address, `SELECT split_part(pg_read_file('postmaster.pid'), E'\n', 1)`))
	check(t, err)

	// Frozen, the old server stands for one whose shutdown is slow.
	check(t, syscall.Kill(postmaster, syscall.SIGSTOP))
	check(t, owner.Process.Kill())
	_ = owner.Wait()
	impatient, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, err := Start(impatient, dir); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a start while the old server lives: got %v, want it to wait", err)
	}
	check(t, syscall.Kill(postmaster, syscall.SIGCONT))

	if got := mustQuery(t, mustStart(t, dir).URL(), "SELECT convert_from(lo_get(4242), 'UTF8')"); got != "kept" {
		t.Errorf("after the kill: got %q, want kept", got)
	}
}

// startOwner runs [own] in a process group of its own, as a shell does.
func startOwner(t *testing.T, dir, temp string) (owner *exec.Cmd, address string) {
	t.Helper()
	owner = exec.CommandContext(t.Context(), os.Args[0], ownerArgument, dir)
	owner.Env = append(os.Environ(), "TMPDIR="+temp)
	owner.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	owner.Stderr = os.Stderr
	output, err := owner.StdoutPipe()
	check(t, err)
	check(t, owner.Start())
	t.Cleanup(func() { _ = owner.Wait() })
	address, err = bufio.NewReader(output).ReadString('\n')
	check(t, err)
	return owner, strings.TrimSpace(address)
}

func mustStart(t *testing.T, dir string) *Postgres {
	t.Helper()
	postgres, err := Start(t.Context(), dir)
	check(t, err)
	t.Cleanup(func() { check(t, postgres.Stop()) })
	return postgres
}

func listens(t *testing.T, address string) bool {
	t.Helper()
	parsed, err := url.Parse(address)
	check(t, err)
	conn, err := net.Dial("tcp", parsed.Host)
	if err == nil {
		check(t, conn.Close())
	}
	return err == nil
}

func query(address, sql string) (result string, err error) {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, address)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	err = conn.QueryRow(ctx, sql).Scan(&result)
	return result, err
}

func mustQuery(t *testing.T, address, sql string) string {
	t.Helper()
	result, err := query(address, sql)
	check(t, err)
	return result
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
