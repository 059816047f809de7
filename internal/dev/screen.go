package dev

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"

	"github.com/postrider/postrider/wire"
)

// shownRunes is how much of a caller's text fits on a callback's line.
const shownRunes = 60

// screen is all that dev says to its user. Text from callbacks is quoted, so it cannot steer the terminal.
type screen struct {
	mu  sync.Mutex
	out io.Writer
}

func (s *screen) printf(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintf(s.out, format, args...)
}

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

func (s *screen) verified(sequence string, event wire.Event) {
	kind, detail := describe(event)
	s.printf("%s\n", strings.TrimRight(fmt.Sprintf("  ✓ verified  #%s  %-9s  %s", sequence, kind, detail), " "))
}

func (s *screen) refused(err error) { s.printf("  ✗ refused   %q\n", err) }

func (s *screen) invite(baseURL, tokenFile, receiverOrigin, skill string) {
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

Serving until Ctrl-C.

`, shellQuote(baseURL+sendPath), shellQuote(tokenFile), data)
}

func (s *screen) stopped(storageDir string) {
	if storageDir == "" {
		s.printf("\nStopped.\n")
	} else {
		s.printf("\nStopped. The data stays in %s for the next start.\n", storageDir)
	}
}

func describe(event wire.Event) (kind, detail string) {
	switch {
	case event.Task != nil:
		return "task", fmt.Sprintf("%q", event.Task.ID)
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
			return fmt.Sprintf("%.*q", shownRunes, *part.Text)
		}
	}
	return "(no text)"
}

func stateName(state wire.State) string {
	return strings.ToLower(strings.TrimPrefix(string(state), "TASK_STATE_"))
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
