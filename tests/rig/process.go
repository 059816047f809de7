package rig

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
)

const logLinesOnFailure = 40

var (
	readyLine = regexp.MustCompile(`(?m)^.*(?:msg=ready\b|"msg":"ready").*\n`)
	urlField  = regexp.MustCompile(`[ "]url(?:=|":)"?([^\s"]+)`)
	crashLine = regexp.MustCompile(`(?m)^(?:WARNING: DATA RACE|panic: |fatal error: )`)
)

// Process is a running program. It is killed when the test ends, and fails the
// test if it crashed or the race detector spoke.
type Process struct {
	t    T
	path string
	args []string
	env  []string

	mu     sync.Mutex
	cmd    *exec.Cmd
	exited chan struct{}
	url    string
	log    bytes.Buffer
	start  int // where in log the present run begins
}

// Launch starts the program at path and returns at once. It gets env on top of
// the test's environment, less any Postrider settings in that.
func Launch(t T, path string, args []string, env ...string) *Process {
	t.Helper()
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "POSTRIDER_") || strings.HasPrefix(variable, "GETAIP_") || strings.HasPrefix(variable, "OTEL_")
	})
	p := &Process{t: t, path: path, args: args, env: append(inherited, env...)}
	p.launch()
	t.Cleanup(p.finish)
	return p
}

func (p *Process) launch() {
	p.t.Helper()
	cmd := exec.Command(p.path, p.args...)
	cmd.Env, cmd.SysProcAttr = p.env, dieWithParent()
	cmd.Stdout, cmd.Stderr = logWriter{p}, logWriter{p}
	exited := make(chan struct{})

	p.mu.Lock()
	defer p.mu.Unlock()
	Check(p.t, cmd.Start())
	p.cmd, p.exited, p.start = cmd, exited, p.log.Len()
	go func() {
		_ = cmd.Wait() // Wait reports the status.
		close(exited)
	}()
}

func (p *Process) finish() {
	p.Kill()
	log := p.Log()
	if at := crashLine.FindStringIndex(log); at != nil {
		p.t.Errorf("%s crashed or raced:\n%.8000s", p, log[at[0]:])
	} else if p.t.Failed() {
		lines := strings.SplitAfter(log, "\n")
		p.t.Logf("the log of %s ends:\n%s", p, strings.Join(lines[max(0, len(lines)-logLinesOnFailure):], ""))
	}
}

type logWriter struct{ p *Process }

func (w logWriter) Write(data []byte) (int, error) {
	w.p.mu.Lock()
	defer w.p.mu.Unlock()
	return w.p.log.Write(data)
}

func (p *Process) current() (*exec.Cmd, chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.cmd, p.exited
}

// String names the program.
func (p *Process) String() string { return filepath.Base(p.path) }

// PID returns the id of the present run.
func (p *Process) PID() int {
	cmd, _ := p.current()
	return cmd.Process.Pid
}

// URL returns the url on the latest ready line. It changes with a restart.
func (p *Process) URL() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.url
}

// Log returns all that the process wrote to stdout and stderr, over all runs.
func (p *Process) Log() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

// AwaitReady waits for the log line with msg=ready, and stops the test if the
// process exits without one.
func (p *Process) AwaitReady() *Process {
	p.t.Helper()
	Eventually(p.t, p.String()+" is ready", func() bool {
		running := p.Running()
		p.mu.Lock()
		defer p.mu.Unlock()
		line := readyLine.Find(p.log.Bytes()[p.start:])
		if line == nil && !running {
			p.t.Fatalf("%s exited before it was ready", p)
		}
		if match := urlField.FindSubmatch(line); match != nil {
			p.url = string(match[1])
		}
		return line != nil
	})
	return p
}

// Running reports whether the process has yet to exit. A frozen one is running.
func (p *Process) Running() bool {
	_, exited := p.current()
	select {
	case <-exited:
		return false
	default:
		return true
	}
}

// Wait waits for the process to exit and returns its status, or -1 if a signal
// ended it.
func (p *Process) Wait() int {
	p.t.Helper()
	Eventually(p.t, p.String()+" exits", func() bool { return !p.Running() })
	cmd, _ := p.current()
	return cmd.ProcessState.ExitCode()
}

// Signal sends a signal and returns at once.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	cmd, _ := p.current()
	Check(p.t, cmd.Process.Signal(signal))
}

// Kill ends the process with SIGKILL, if it still runs, and waits for that.
func (p *Process) Kill() {
	cmd, exited := p.current()
	_ = cmd.Process.Kill() // It fails only if the process has exited.
	<-exited
}

// Terminate sends SIGTERM, waits for the exit and returns its status.
func (p *Process) Terminate() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Freeze stops a running process where it stands, with its connections open.
func (p *Process) Freeze() {
	p.t.Helper()
	p.Signal(syscall.SIGSTOP)
	// Other threads run on for a moment after the signal is sent.
	Eventually(p.t, p.String()+" has stopped", func() bool {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(p.PID(), &status, syscall.WUNTRACED|syscall.WNOHANG, nil)
		Check(p.t, err)
		return pid > 0 && status.Stopped()
	})
}

// Thaw lets a frozen process carry on.
func (p *Process) Thaw() {
	p.t.Helper()
	p.Signal(syscall.SIGCONT)
}

// Restart kills the process if it still runs, starts it with the same
// arguments and waits until it is ready. An api's clients follow it.
func (p *Process) Restart() {
	p.t.Helper()
	p.Kill()
	p.launch()
	p.AwaitReady()
}
