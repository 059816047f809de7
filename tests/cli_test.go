package tests

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/postrider/postrider/tests/rig"
)

// hostile would retitle a terminal, clear it, overwrite a line and reverse the rest.
const hostile = "a\x1b]0,x\a\x1b[2J\r\u009b\u202eb"

// shell runs postrider as a person would, and fails the test if it prints a control character.
type shell struct {
	t          *testing.T
	dir, stdin string
	env        []string
}

type printed struct{ out, notes string }

func newShell(t *testing.T, env ...string) shell { return shell{t: t, dir: t.TempDir(), env: env} }

func (s shell) run(status int, args ...string) printed {
	s.t.Helper()
	program := rig.Binary(s.t, "postrider")
	ctx, cancel := context.WithTimeout(s.t.Context(), rig.Patience)
	defer cancel()
	var out, notes strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = s.dir, append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")}, s.env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(s.stdin), &out, &notes
	err := cmd.Run()
	all := out.String() + notes.String()
	if cmd.ProcessState.ExitCode() != status {
		s.t.Fatalf("%q: want status %d, got %v:\n%s", args, status, err, all)
	}
	if strings.ContainsFunc(all, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
		s.t.Errorf("%q printed a control character: %q", args, all)
	}
	return printed{out.String(), notes.String()}
}

// want runs a command, whose output and notes must match the pattern.
func (s shell) want(status int, pattern string, args ...string) {
	s.t.Helper()
	if p := s.run(status, args...); !regexp.MustCompile(pattern).MatchString(p.out + p.notes) {
		s.t.Errorf("%q: want %s, got:\n%s%s", args, pattern, p.out, p.notes)
	}
}

func (s shell) json(status int, args ...string) gjson.Result {
	s.t.Helper()
	out := s.run(status, append(args, "--json")...).out
	if !gjson.Valid(out) {
		s.t.Fatalf("%q: want JSON, got %q", args, out)
	}
	return gjson.Parse(out)
}

func TestCLINeedsNoFlagsBesideDev(t *testing.T) {
	t.Parallel()
	s := shell{t: t, dir: newDevClone(t)}
	dev := launchDev(t, s.dir)
	awaitDevServing(t, dev)
	hook := regexp.MustCompile(`https://[\d.:]+/hook`).FindString(devCurlLine.FindString(dev.Log()) + dev.Log())

	wantEqual(t, "the answer", s.run(0, "send", "two\nlines").out, "two\nlines\n")
	s.want(0, `^#1 +task .*\n#2 +working\n#3 +artifact +a\\x1b.*\n#4 +completed\n$`, "send", "--follow", "--push", hook, hostile)
	rig.Eventually(t, "the callbacks arrive", func() bool { return slices.Equal(devCallbacks(dev), slices.Concat(devEchoLog, devEchoLog)) })
	id := strings.TrimSpace(s.run(0, "send", "--no-wait", hostile).out)
	s.want(0, `#4 +completed`, "tasks", "watch", id)
	s.want(0, `#3 +artifact +a\\x1b`, "tasks", "get", id)
	s.want(4, `already ended`, "tasks", "cancel", id)
	s.want(0, id, "tasks", "list")
	s.want(0, `There are none`, "deliveries", "list")
	s.want(0, `There are none`, "approvals")
	s.want(0, `up to date`, "migrate")
	s.want(0, `0 unopened`, "keys", "reseal")
	s.want(0, `(?s)keys +ok.*workers +ok.*callback +ok`, "doctor", hook)
	token := strings.TrimSpace(s.run(0, "tokens", "create", "--principal=bob").out)
	s.run(0, "send", "--token", token, "hello")
	wantEqual(t, "bob's tasks", s.json(0, "tasks", "list", "--principal=bob").Get("items.#").Int(), 1)
	s.want(2, `no token`, "send", "--server=http://127.0.0.1:1", "dev's token is for dev alone")

	dev.Terminate()
	s.want(0, id, "tasks", "list")
}

func TestCLISend(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	api, receiver := cluster.StartAPI(), cluster.NewReceiver()
	cluster.StartWorker()
	s := newShell(t, "POSTRIDER_SERVER="+api.URL(), "POSTRIDER_TOKEN="+cluster.Token)

	const exact = `{"n":9007199254740993,"f":1.10}`
	wantEqual(t, "the echo", s.run(0, "send", "--skill=echo", "--input", "@"+rig.WriteFile(t, exact)).out, exact+"\n")
	s.want(0, `is healthy`, "send", "--skill", rig.Health)
	s.stdin = hostile
	task := s.json(0, "send", "-", "--message-id=once", "--context=talk", "--push", receiver.Config()["url"].(string), "--push-token-file", rig.WriteFile(t, "secret"))
	wantEqual(t, "the text", task.Get("artifacts.0.parts.0.text").String(), hostile)
	wantEqual(t, "the context", task.Get("contextId").String(), "talk")
	wantEqual(t, "the push token", receiver.AwaitEnd(task.Get("id").String())[0].Header.Get("A2A-Notification-Token"), "secret")
	wantEqual(t, "a repeat's task", s.json(0, "send", "again", "--message-id=once").Get("id").String(), task.Get("id").String())

	s.want(2, `nothing to send`, "send")
	s.want(2, `--input: invalid JSON`, "send", "--input={")
	s.want(2, `echo`, "send", "--skill=none", "x")
	s.want(2, `must use https`, "send", "--push=http://127.0.0.1/", "x")
	s.want(3, `not found`, "send", "--task=none", "x")
	s.want(4, `token`, "send", "--token=wrong", "x")
	newShell(t, "POSTRIDER_TOKEN_FILE="+rig.WriteFile(t, "wrong")).run(0, "send", "--server", api.URL(), "--token", cluster.Token, "x")
	newShell(t, "POSTRIDER_TOKEN=wrong").run(0, "send", "--server", api.URL(), "--token-file", rig.WriteFile(t, cluster.Token), "x")
	newShell(t).run(0, "send", "--server", api.URL(), "--token=wrong", "--token-file", rig.WriteFile(t, cluster.Token), "x")
	stranger := httptest.NewServer(http.NotFoundHandler())
	s.want(1, `404 Not Found; check --server`, "send", "--server", stranger.URL, "x")
	stranger.Close()
	s.want(5, `(?s)cannot reach.*--message-id`, "send", "--server", stranger.URL, "x")
}

func TestCLISendSaysHowToRepeatAfterCtrlC(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"--no-wait", "--follow"} {
		var asked atomic.Bool
		silent := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			asked.Store(true)
			<-t.Context().Done()
		}))
		t.Cleanup(silent.Close)
		send := rig.Launch(t, rig.Binary(t, "postrider"), []string{"send", mode, "--server", silent.URL, "--token=any", "x"})
		rig.Eventually(t, "the message is sent", asked.Load)
		send.Signal(os.Interrupt)
		if status := send.Wait(); status != 130 || !strings.Contains(send.Log(), "--message-id") {
			t.Errorf("%s: status %d: %s", mode, status, send.Log())
		}
	}
}

func TestCLISendFollowsATaskThroughARestart(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t).WithAgent()
	first := cluster.StartAPI()
	cluster.StartWorker()
	env := []string{"POSTRIDER_SERVER=" + first.URL(), "POSTRIDER_TOKEN=" + cluster.Token, "POSTRIDER_SKILL=ignored"}
	s, gate := newShell(t, env...), rig.NewGate(t)

	follower := rig.Launch(t, rig.Binary(t, "postrider"), []string{"send", "--follow", "--skill", rig.Agent, "put one; " + gate.Step + "; put two"}, env...)
	rig.Eventually(t, "the first artifact is printed", func() bool { return strings.Contains(follower.Log(), "#3") })
	first.Kill()
	gate.Open()
	cluster.StartAPI("--bind=" + strings.TrimPrefix(first.URL(), "http://"))
	wantEqual(t, "the status", follower.Wait(), 0)
	wantEqual(t, "the events", strings.Join(regexp.MustCompile(`#\d+`).FindAllString(follower.Log(), -1), ""), "#1#2#3#4#5")

	s.want(6, `(?s)a\\x1b.*ended as failed`, "send", "--skill", rig.Agent, "fail "+hostile)
	asking := s.json(7, "send", "--skill", rig.Agent, "ask which?").Get("id").String()
	wantEqual(t, "the answer", s.run(0, "send", "--task", asking, "put this").out, "this\n")
}

func TestCLIHelpAndCompletion(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	complete := func(line string) []string {
		return slices.Sorted(slices.Values(strings.Fields(newShell(t, "COMP_LINE="+line).run(0).out)))
	}
	wantEqual(t, "subcommands", strings.Join(complete("postrider tasks "), " "), "cancel get list watch")
	wantEqual(t, "flags", strings.Join(complete("postrider send --fo"), " "), "--follow")
	for program, show := range map[string]string{"bash": "complete -p postrider", "zsh": "echo $_comps[postrider]"} {
		hook := exec.CommandContext(t.Context(), program, "-c", `eval "$(postrider completion `+program+`)" && `+show)
		hook.Env = []string{"PATH=" + filepath.Dir(rig.Binary(t, "postrider")) + ":" + os.Getenv("PATH"), "HOME=" + s.dir}
		if said, err := hook.CombinedOutput(); err != nil || !strings.Contains(string(said), "-C") {
			t.Errorf("%s has no hook: %v: %s", program, err, said)
		}
	}

	commands := regexp.MustCompile(`(?m)^  ([a-z-]+(?: [a-z-]+)?)  `).FindAllStringSubmatch(s.run(0).out, -1)
	if len(commands) < 20 {
		t.Fatalf("the help lists only %q", commands)
	}
	for _, command := range commands {
		s.want(0, `(?s)Examples:.*postrider `+command[1], append(strings.Fields(command[1]), "--help")...)
	}
	s.want(2, `unexpected argument`, hostile)
	s.want(2, `no database`, "tasks", "list")
	s.want(2, `holds no database`, "tasks", "list", "--storage-dir=typo")
	s.want(0, `^postrider \S+ \(go`, "version")
}
