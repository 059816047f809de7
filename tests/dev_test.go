package tests

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/postrider/postrider/rooms"
	"github.com/postrider/postrider/tests/rig"
)

var (
	devCallbackLine = regexp.MustCompile(`(?m)^  ✓ verified +(#\d+) +(\w+)`)
	devTaskLine     = regexp.MustCompile(`#1 +task +"(.+)"`)
	devAPILine      = regexp.MustCompile(`(?m)^  API +(\S+)`)
	devCurlLine     = regexp.MustCompile(`(?m)^  curl .*`)
	devEchoLog      = []string{"#1 task", "#2 working", "#3 artifact", "#4 completed"}
)

func TestDevOnceUnderAPrivateHome(t *testing.T) {
	t.Parallel()
	clone := newDevClone(t)
	dev := launchDev(t, clone, "--once")
	if status := dev.Wait(); status != 0 {
		t.Fatalf("exit status %d", status)
	}
	if got := devCallbacks(dev); !slices.Equal(got, devEchoLog) {
		t.Errorf("printed %q, want %q", got, devEchoLog)
	}

	untracked, err := exec.Command("sh", "-c", `cd "$0" && git init --quiet && git status --porcelain`, clone).Output()
	rig.Check(t, err)
	wantEqual(t, "what git would add", string(untracked), "")

	for path, want := range map[string]os.FileMode{
		"..": 0o700, ".postrider": 0o700, ".postrider/token": 0o600, ".postrider/signing-seed": 0o600,
		".postrider/encryption-key": 0o600, ".postrider/postgres/password": 0o600,
	} {
		info, err := os.Stat(filepath.Join(clone, path))
		rig.Check(t, err)
		if got := info.Mode().Perm(); got != want {
			t.Errorf("%s has mode %o, want %o", path, got, want)
		}
		if !info.IsDir() && strings.Contains(dev.Log(), readTrimmed(t, clone, path)) {
			t.Errorf("the output shows %s", path)
		}
	}
}

func TestDevOnceAsAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	// Not t.TempDir: the other user could not get through its parent.
	home, err := os.MkdirTemp("", "postrider-home-")
	rig.Check(t, err)
	t.Cleanup(func() { rig.Check(t, os.RemoveAll(home)) })
	program, err := os.ReadFile(rig.Binary(t, "postrider"))
	rig.Check(t, err)
	// Written by a child: a file that this process has open for writing while it forks cannot be run.
	install := exec.Command("sh", "-c", "cat >postrider && chmod 755 postrider")
	install.Dir, install.Stdin = home, bytes.NewReader(program)
	rig.Check(t, install.Run())

	dev := exec.CommandContext(t.Context(), filepath.Join(home, "postrider"), "dev", "--once", "--bind=127.0.0.1:0")
	dev.Dir, dev.Env = home, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
	if os.Geteuid() == 0 {
		const nobody = 65534
		rig.Check(t, os.Chown(home, nobody, nobody))
		dev.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	output, err := dev.CombinedOutput()
	if err != nil || len(devCallbackLine.FindAll(output, -1)) != len(devEchoLog) {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestDevServesUntilCtrlCAndKeepsItsData(t *testing.T) {
	t.Parallel()
	clone := newDevClone(t)
	first := launchDev(t, clone)
	awaitDevServing(t, first)
	demoTask := devTaskLine.FindStringSubmatch(first.Log())[1]
	token := readTrimmed(t, clone, ".postrider/token")
	curlLine := devCurlLine.FindString(first.Log())

	curl := exec.CommandContext(t.Context(), "sh", "-c", curlLine)
	curl.Env = []string{"PATH=" + os.Getenv("PATH")}
	reply, err := curl.Output()
	if err != nil || gjson.GetBytes(reply, "task.status.state").String() != "TASK_STATE_COMPLETED" {
		t.Fatalf("the printed curl line: %v: %s", err, reply)
	}
	rig.Eventually(t, "the curl line's callbacks are printed", func() bool {
		return slices.Equal(devCallbacks(first), slices.Concat(devEchoLog, devEchoLog))
	})

	beside := launchDev(t, clone)
	if status := beside.Wait(); status == 0 || !strings.Contains(beside.Log(), "in use by another Postrider") {
		t.Errorf("a second dev in the same clone: exit status %d", status)
	}

	children := descendants(t, first.PID())
	first.Signal(os.Interrupt)
	if status := first.Wait(); status != 0 {
		t.Errorf("exit status %d after Ctrl-C", status)
	}
	if left := stillRunning(t, children); len(left) > 0 {
		t.Errorf("processes %v stayed behind", left)
	}

	second := launchDev(t, clone)
	awaitDevServing(t, second)
	client := rig.NewClient(t, func() string { return devAPILine.FindStringSubmatch(second.Log())[1] }, token)
	if state := client.Task(demoTask).Get("status.state").String(); state != "TASK_STATE_COMPLETED" {
		t.Errorf("the first run's task is %q on the second", state)
	}

	children = descendants(t, second.PID())
	second.Kill()
	rig.Eventually(t, "a killed dev has left no process", func() bool { return len(stillRunning(t, children)) == 0 })
}

func TestDevOffersRegistrationAndRoomsUnlessToldNotTo(t *testing.T) {
	t.Parallel()
	clone := newDevClone(t)
	for flags, want := range map[string]string{"": "201 200", "--no-open-registration": "404 200", "--no-rooms": "201 404"} {
		dev := launchDev(t, clone, strings.Fields(flags)...)
		awaitDevServing(t, dev)
		client := rig.NewClient(t, func() string { return devAPILine.FindStringSubmatch(dev.Log())[1] }, "")
		challenge := client.PostIdentity("challenges", rig.Object{"public_key": rig.NewIdentityKey().Public, "purpose": "register"})
		page := client.Do("GET", rooms.PagePath+"any", "")
		wantEqual(t, "a challenge and the room page of dev "+flags, fmt.Sprint(challenge.Status, page.Status), want)
		wantEqual(t, "the exit status", dev.Terminate(), 0)
	}
}

func TestDevSendsPlainHTTPOnlyWhileItIsPrivate(t *testing.T) {
	t.Parallel()
	s := shell{t: t, dir: newDevClone(t)}
	dev := launchDev(t, s.dir)
	awaitDevServing(t, dev)
	listen := rig.Launch(t, "sh", []string{"-c", `cd "$0" && exec "$1" listen --address=127.0.0.1:0`, s.dir, rig.Binary(t, "postrider")})
	hookLine := regexp.MustCompile(`Push config url +(\S+)\n`)
	rig.Eventually(t, "listen is ready", func() bool { return hookLine.MatchString(listen.Log()) })
	hook := hookLine.FindStringSubmatch(listen.Log())[1]
	s.run(0, "send", "--push", hook, "hello")
	rig.Eventually(t, "the callbacks arrive", func() bool { return slices.Equal(devCallbacks(listen), devEchoLog) })

	for _, flag := range []string{"--callback-allowed-network=127.0.0.0/8", "--public-base-url=https://localhost"} {
		dev.Terminate()
		dev = launchDev(t, s.dir, flag)
		awaitDevServing(t, dev)
		s.want(2, "must use https", "send", "--push", hook, "hello")
	}
}

func TestDevOnAllInterfacesKeepsItsTokenFromAProxy(t *testing.T) {
	t.Parallel()
	proxy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the proxy got a request") }))
	defer proxy.Close()
	s := shell{t: t, dir: newDevClone(t), env: []string{"HTTP_PROXY=" + proxy.URL}}
	awaitDevServing(t, launchDev(t, s.dir, "--bind=0.0.0.0:0", "--public-base-url=https://localhost", "--no-open-registration"))
	s.run(0, "send", "hello")
}

func TestDevNamesABusyPort(t *testing.T) {
	t.Parallel()
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Check(t, err)
	defer busy.Close()

	dev := launchDev(t, newDevClone(t), "--bind="+busy.Addr().String())
	want := fmt.Sprintf("--bind: %s is already in use", busy.Addr())
	if status := dev.Wait(); status == 0 || !strings.Contains(dev.Log(), want) {
		t.Errorf("exit status %d, want a failure that says %q", status, want)
	}
}

// newDevClone returns a directory under a 0700 home, with a name that a shell must have quoted.
func newDevClone(t *testing.T) string {
	t.Helper()
	clone := filepath.Join(t.TempDir(), "home", "my 'own' clone")
	rig.Check(t, os.MkdirAll(clone, 0o700))
	return clone
}

func launchDev(t *testing.T, clone string, flags ...string) *rig.Process {
	t.Helper()
	args := []string{"-c", `cd "$0" && exec "$@"`, clone, rig.Binary(t, "postrider"), "dev"}
	return rig.Launch(t, "sh", append(args, flags...), "POSTRIDER_BIND=127.0.0.1:0")
}

func awaitDevServing(t *testing.T, dev *rig.Process) {
	t.Helper()
	rig.Eventually(t, "dev has shown its demo", func() bool {
		if !dev.Running() {
			t.Fatal("dev exited")
		}
		return strings.Contains(dev.Log(), "Serving until Ctrl-C")
	})
}

func devCallbacks(dev *rig.Process) (printed []string) {
	for _, match := range devCallbackLine.FindAllStringSubmatch(dev.Log(), -1) {
		printed = append(printed, match[1]+" "+match[2])
	}
	return printed
}

func readTrimmed(t *testing.T, dir, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, name))
	rig.Check(t, err)
	return strings.TrimSpace(string(content))
}

// descendants returns the supervisor and the Postgres processes under a running dev.
func descendants(t *testing.T, root int) (found []int) {
	t.Helper()
	parents := processParents(t)
	for pid := range parents {
		for ancestor := parents[pid]; ancestor != 0; ancestor = parents[ancestor] {
			if ancestor == root {
				found = append(found, pid)
			}
		}
	}
	if len(found) < 2 {
		t.Fatalf("process %d has only the descendants %v", root, found)
	}
	return found
}

func stillRunning(t *testing.T, pids []int) []int {
	t.Helper()
	parents := processParents(t)
	return slices.DeleteFunc(slices.Clone(pids), func(pid int) bool { return parents[pid] == 0 })
}

// processParents maps each live process to its parent. A zombie is not live: only init has yet to collect it.
func processParents(t *testing.T) map[int]int {
	t.Helper()
	table, err := exec.Command("ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "stat=").Output()
	rig.Check(t, err)
	parents := map[int]int{}
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); fields[2][0] != 'Z' {
			pid, _ := strconv.Atoi(fields[0])
			parents[pid], _ = strconv.Atoi(fields[1])
		}
	}
	return parents
}
