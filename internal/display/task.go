// Package display lays out tasks and deliveries for a terminal. All that it returns is safe to print.
package display

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/postrider/postrider/internal/terminal"
	"github.com/postrider/postrider/wire"
)

// eventRunes is how much of an event's content its line shows.
const eventRunes = 200

// Event is one line about an event.
func Event(number int, event wire.Event) string {
	switch status := event.Status(); {
	case event.Task != nil:
		return eventLine(number, "task", event.Task.ID+" is "+status.State.Short())
	case status != nil && status.Message != nil:
		return eventLine(number, status.State.Short(), content(status.Message.Parts))
	case status != nil:
		return eventLine(number, status.State.Short(), "")
	case event.ArtifactUpdate != nil:
		return eventLine(number, "artifact", content(event.ArtifactUpdate.Artifact.Parts))
	}
	return eventLine(number, "message", content(event.Message.Parts))
}

func eventLine(number int, kind, detail string) string {
	return strings.TrimRight(terminal.Line(fmt.Sprintf("#%-3d %-14s  %s", number, kind, cut(detail, eventRunes))), " ") + "\n"
}

func cut(text string, maxRunes int) string {
	for at := range text {
		if maxRunes--; maxRunes < 0 {
			return text[:at] + "…"
		}
	}
	return text
}

// Output is all that a task has produced: its artifacts, and then the message of its status.
func Output(task *wire.Task) string {
	var text strings.Builder
	write := func(parts []wire.Part) {
		text.WriteString(strings.TrimSuffix(terminal.Text(content(parts)), "\n") + "\n")
	}
	for _, artifact := range task.Artifacts {
		write(artifact.Parts)
	}
	if task.Status.Message != nil {
		write(task.Status.Message.Parts)
	}
	return text.String()
}

// content runs texts together, as the chunks of one answer, and gives any other part a line.
func content(parts []wire.Part) string {
	var text strings.Builder
	for i, part := range parts {
		if i > 0 && (part.Text == nil || parts[i-1].Text == nil) {
			text.WriteByte('\n')
		}
		switch {
		case part.Text != nil:
			text.WriteString(*part.Text)
		case part.URL != nil:
			text.WriteString(*part.URL)
		case part.Raw != nil:
			fmt.Fprintf(&text, "[%s; --json has its bytes]", cmp.Or(part.Filename, part.MediaType, "a file"))
		default:
			text.WriteString(terminal.JSON(part.Data))
		}
	}
	return text.String()
}
