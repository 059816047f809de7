package display

import (
	"cmp"
	"fmt"

	"github.com/postrider/postrider/internal/terminal"
	"github.com/postrider/postrider/operations"
	"github.com/postrider/postrider/tasks"
	"github.com/postrider/postrider/wire"
)

// cellRunes is how much of a payload or a reply a table shows.
const cellRunes = 100

// Tasks is a table of tasks.
func Tasks(list ...operations.Task) string {
	var table terminal.Table
	table.Row("TASK", "PRINCIPAL", "SKILL", "STATE", "EVENTS", "UPDATED")
	for _, t := range list {
		table.Row(t.ID, t.Principal, t.Skill, t.State, t.Events, t.UpdatedAt)
	}
	return table.String()
}

// Deliveries is a table of push configs.
func Deliveries(list ...operations.Delivery) string {
	var table terminal.Table
	table.Row("TASK", "PRINCIPAL", "URL", "STATE", "OWED", "NEXT TRY", "CAUSE")
	for _, d := range list {
		table.Row(d.TaskID, d.Owner, d.URL, d.State, d.Lag, d.NextAttempt, d.Cause)
	}
	return table.String()
}

// Letters is a table of dead letters.
func Letters(list ...operations.Letter) string {
	var table terminal.Table
	table.Row("TASK", "PRINCIPAL", "CONFIG", "EVENT", "BYTES", "AT")
	for _, l := range list {
		table.Row(l.TaskID, l.Owner, l.ConfigID, l.Event, l.Bytes, l.At)
	}
	return table.String()
}

// Approvals is a table of the messages that wait.
func Approvals(list ...tasks.Approval) string {
	var table terminal.Table
	table.Row("ID", "PRINCIPAL", "SKILL", "SINCE", "INPUT")
	for _, a := range list {
		table.Row(a.ID, a.Principal, a.Skill, a.Since, cut(string(a.Input), cellRunes))
	}
	return table.String()
}

// Timeline is a task, its configs, and its events with the attempts at each.
func Timeline(t *operations.Timeline) string {
	var head terminal.Table
	head.Row("Task", t.Task.ID)
	head.Row("State", t.Task.State)
	head.Row("Principal", t.Task.Principal)
	head.Row("Skill", t.Task.Skill)
	head.Row("Context", t.Task.ContextID)
	head.Row("Created", t.Task.CreatedAt)
	head.Row("Updated", t.Task.UpdatedAt)
	text := head.String() + "\n"

	if len(t.Configs) > 0 {
		var configs terminal.Table
		configs.Row("CONFIG", "URL", "STATE", "OWED", "NEXT TRY", "CAUSE")
		for _, d := range t.Configs {
			configs.Row(d.ConfigID, d.URL, d.State, d.Lag, d.NextAttempt, d.Cause)
		}
		text += configs.String() + "\n"
	}
	for _, event := range t.Events {
		text += Logged(event)
		var attempts terminal.Table
		for _, a := range event.Attempts {
			answer := a.Cause
			if a.Status != 0 {
				answer = fmt.Sprintf("HTTP %d %s", a.Status, cut(a.ReplyText, cellRunes))
			}
			attempts.Row("   ", a.At, a.ConfigID, fmt.Sprint("attempt ", a.Attempt.Attempt), a.Outcome, fmt.Sprintf("%.0f ms", a.Millis), answer)
		}
		text += attempts.String()
	}
	return text
}

// Logged is [Event] for one that an operator reads from the log.
func Logged(event operations.Event) string {
	var decoded wire.Event
	if wire.Decode(event.Body, &decoded) != nil {
		return eventLine(event.Number, cmp.Or(string(event.State), event.Kind), fmt.Sprintf("(%d bytes) %s", event.Bytes, event.Excerpt))
	}
	return Event(event.Number, decoded)
}
