package tests

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

func TestTheGoExampleIsAModuleOfItsOwn(t *testing.T) {
	t.Parallel()
	const module = "github.com/postrider/postrider"
	root, dir := rig.Root(t), t.TempDir()
	rig.Check(t, os.CopyFS(dir, os.DirFS(filepath.Join(root, "examples", "go"))))
	// With our requirements and sums, the build needs only what is already cached.
	for _, name := range []string{"go.mod", "go.sum"} {
		content, err := os.ReadFile(filepath.Join(root, name))
		rig.Check(t, err)
		rig.Check(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	for _, args := range [][]string{
		{"mod", "edit", "-module=example.com/shout", "-require=" + module + "@v0.0.0", "-replace=" + module + "=" + root},
		{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", "shout"},
	} {
		command := exec.CommandContext(t.Context(), "go", args...)
		command.Dir, command.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off")
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, output)
		}
	}

	cluster := rig.New(t)
	api, receiver := cluster.Connect(cluster.Launch(filepath.Join(dir, "shout"))), cluster.NewReceiver()
	params := rig.Send{Text: "héllo", Push: receiver.Config()}.Params()
	delete(params, "metadata") // the only skill needs no naming
	task := api.Call("SendMessage", params).Result().Get("task")
	wantEqual(t, "result", task.Get("artifacts.0.parts.0.text").String(), "HÉLLO")
	receiver.AwaitLog(task.Get("id").String(), rig.EchoLog)
	wantEqual(t, "exit status", api.Terminate(), 0)
}
