package embedded

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/go-json-experiment/json"
)

// supervisorName, as the name a program is started under, makes it the supervisor.
const supervisorName = "postrider-postgres-supervisor"

func init() {
	if len(os.Args) != 2 || os.Args[0] != supervisorName {
		return
	}
	if err := supervise(os.Args[1]); err != nil {
		fmt.Fprint(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// supervisor is the owner's handle on the process that runs Postgres. The two
// are joined by a pipe that carries nothing. The kernel closes it when the
// owner dies, even by SIGKILL, and the supervisor then shuts Postgres down.
type supervisor struct {
	lifeline io.Closer
	exited   chan struct{}
	err      error // Set before exited is closed.
}

func launch(p plan) (*supervisor, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(p)
	if err != nil {
		return nil, err
	}
	var complaint bytes.Buffer
	cmd := &exec.Cmd{
		Path:   self,
		Args:   []string{supervisorName, string(encoded)},
		Stderr: &complaint,
		// Its own session keeps Ctrl-C away from Postgres, which the owner needs while it drains.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start supervisor: %w", err)
	}
	s := &supervisor{lifeline: lifeline, exited: make(chan struct{})}
	go func() {
		defer close(s.exited)
		if s.err = cmd.Wait(); s.err != nil && complaint.Len() > 0 {
			s.err = errors.New(complaint.String())
		}
	}()
	return s, nil
}

func (s *supervisor) stop() error {
	_ = s.lifeline.Close() // Already closed if the supervisor has exited.
	<-s.exited
	return s.err
}

// supervise is the whole life of the supervisor process.
func supervise(encodedPlan string) error {
	var p plan
	if err := json.Unmarshal([]byte(encodedPlan), &p); err != nil {
		return err
	}
	// A signal sent by program name is meant for the owner. Catching, unlike
	// ignoring, is not inherited by Postgres.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)

	ctx, ownerGone := context.WithCancel(context.Background())
	go func() {
		defer ownerGone()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	err := p.run(ctx)
	if errors.Is(err, context.Canceled) {
		err = nil
	}
	if p.Cluster.Throwaway {
		err = errors.Join(err, os.RemoveAll(p.Cluster.Dir))
	}
	return err
}
