package dev

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"

	"github.com/postrider/postrider/internal/terminal"
	"github.com/postrider/postrider/receiver"
	"github.com/postrider/postrider/wire"
)

const (
	// shownRunes is how much of a caller's text fits on a callback's line.
	shownRunes = 60
	// shownIDRunes is more, since an id is of use only when whole.
	shownIDRunes = 256
)

// screen is all that dev and listen say to their user. Text from callbacks is escaped, so it cannot steer the terminal.
type screen struct {
	mu  sync.Mutex
	out io.Writer
}

func (s *screen) write(text string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := io.WriteString(s.out, text)
	return err
}

func (s *screen) printf(format string, args ...any) { _ = s.write(fmt.Sprintf(format, args...)) }

func (s *screen) starting(storageDir string) {
	if storageDir == "" {
		s.printf("Starting Postrider on your Postgres\n")
	} else {
		s.printf("Starting Postrider, with its own Postgres in %s\n", storageDir)
	}
}

func (s *screen) ready(baseURL, receiverOrigin, what string) {
	s.printf(`
  API         %[1]s
  Agent card  %[1]s/.well-known/agent-card.json
  Receiver    %[2]s

Sending %[3]s with a push config. The receiver checks each callback's signature:

`, baseURL, receiverOrigin, what)
}

func (s *screen) listening(address string, o receiver.Options, endpointID, serverFlags string) {
	s.printf(`Listening on %s

  Push config url  %s
  Principal        %s
  Endpoint id      %s
  Keys from        %s

The server must allow this URL, as postrider dev does 127.0.0.1 by default. Its flags for that:

  %s

`, address, o.URL, terminal.Line(o.Principal), endpointID, o.Server, serverFlags)
}

// verified reports a failure to print, so that an event that nobody saw is not acknowledged.
func (s *screen) verified(event receiver.Event) error {
	kind, detail := describe(event)
	return s.write(strings.TrimRight(fmt.Sprintf("  ✓ verified  #%d  %-9s  %s", event.Number, kind, detail), " ") + "\n")
}

func (s *screen) verifiedJSON(event receiver.Event) error {
	line, err := wire.Encode(event)
	if err != nil {
		return err
	}
	return s.write(terminal.JSON(line) + "\n")
}

func (s *screen) refused(err error) { s.printf("  ✗ refused   %s\n", terminal.Line(err.Error())) }

func (s *screen) invite(baseURL, tokenFile, receiverOrigin, skill, consoleLink string) {
	if absolute, err := filepath.Abs(tokenFile); err == nil {
		tokenFile = absolute // The other terminal may be in another directory.
	}
	// A repeated messageId would return the first task, so the shell makes a new one each time.
	const messageID = "try-@"
	body, _ := wire.Encode(sendRequest(messageID, skill, "Hello again", receiverOrigin+"/hook")) // Plain strings always encode.
	data := strings.Replace(shellQuote(string(body)), messageID, `try-'"$(date +%s)"'`, 1)
	s.printf(`
Send one yourself from another terminal, and watch its callbacks here:

  curl -s %s -H "Authorization: Bearer $(cat %s)" -H 'Content-Type: application/json' -d %s

See its tasks and deliveries in the console:

  %s

Serving until Ctrl-C.

`, shellQuote(baseURL+sendPath), shellQuote(tokenFile), data, consoleLink)
}

func (s *screen) stopped(storageDir string) {
	if storageDir == "" {
		s.printf("\nStopped.\n")
	} else {
		s.printf("\nStopped. The data stays in %s for the next start.\n", storageDir)
	}
}

func describe(event receiver.Event) (kind, detail string) {
	switch {
	case event.Ping:
		return "ping", ""
	case event.Omitted:
		return stateName(event.Status().State), "(too large, so left out; GetTask has it)"
	case event.Task != nil && event.Task.Status.State != wire.Submitted:
		return "task", terminal.Quote(event.Task.ID, shownIDRunes) + " is " + stateName(event.Task.Status.State)
	case event.Task != nil:
		return "task", terminal.Quote(event.Task.ID, shownIDRunes)
	case event.ArtifactUpdate != nil:
		return "artifact", firstText(event.ArtifactUpdate.Artifact.Parts)
	case event.Message != nil:
		return "message", firstText(event.Message.Parts)
	case event.StatusUpdate != nil:
		status := event.StatusUpdate.Status
		if status.Message != nil {
			detail = firstText(status.Message.Parts)
		}
		return stateName(status.State), detail
	}
	return "callback", ""
}

func firstText(parts []wire.Part) string {
	for _, part := range parts {
		if part.Text != nil {
			return terminal.Quote(*part.Text, shownRunes)
		}
	}
	return "(no text)"
}

func stateName(state wire.State) string {
	return terminal.Line(state.Short())
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
