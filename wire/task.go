// Package wire holds the A2A 1.0 data model in its JSON form, and the pure
// rules about it: decoding, validation and folding events into a task.
//
// Data and metadata stay raw JSON throughout, so a number never passes
// through a float64.
package wire

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Metadata is a JSON object whose values are kept as they were written.
type Metadata = map[string]jsontext.Value

// Task is the fold of a task's log at some event.
type Task struct {
	ID        string     `json:"id"`
	ContextID string     `json:"contextId,omitzero"`
	Status    Status     `json:"status"`
	Artifacts []Artifact `json:"artifacts,omitzero"`
	History   []Message  `json:"history,omitempty"`
	Metadata  Metadata   `json:"metadata,omitzero"`
}

// Status is a task's state, with the message that explains it.
type Status struct {
	State     State     `json:"state"`
	Message   *Message  `json:"message,omitzero"`
	Timestamp time.Time `json:"timestamp,omitzero"`
}

// Message is one turn of a client or an agent.
type Message struct {
	MessageID        string   `json:"messageId"`
	ContextID        string   `json:"contextId,omitzero"`
	TaskID           string   `json:"taskId,omitzero"`
	Role             Role     `json:"role"`
	Parts            []Part   `json:"parts"`
	Metadata         Metadata `json:"metadata,omitzero"`
	Extensions       []string `json:"extensions,omitempty"`
	ReferenceTaskIDs []string `json:"referenceTaskIds,omitempty"`
}

// Artifact is an output of a task, or a chunk of one.
type Artifact struct {
	ArtifactID  string   `json:"artifactId"`
	Name        string   `json:"name,omitzero"`
	Description string   `json:"description,omitzero"`
	Parts       []Part   `json:"parts"`
	Metadata    Metadata `json:"metadata,omitzero"`
	Extensions  []string `json:"extensions,omitempty"`
}

// Part holds exactly one of Text, Raw, URL and Data.
type Part struct {
	Text *string `json:"text,omitzero"`
	// Raw is base64. Validation rewrites it in the standard, padded alphabet.
	Raw       *string        `json:"raw,omitzero"`
	URL       *string        `json:"url,omitzero"`
	Data      jsontext.Value `json:"data,omitzero"`
	Metadata  Metadata       `json:"metadata,omitzero"`
	Filename  string         `json:"filename,omitzero"`
	MediaType string         `json:"mediaType,omitzero"`
}

// Event is the specification's StreamResponse: exactly one field is set.
type Event struct {
	Task           *Task           `json:"task,omitzero"`
	Message        *Message        `json:"message,omitzero"`
	StatusUpdate   *StatusUpdate   `json:"statusUpdate,omitzero"`
	ArtifactUpdate *ArtifactUpdate `json:"artifactUpdate,omitzero"`
}

// StatusUpdate replaces a task's status.
type StatusUpdate struct {
	TaskID    string   `json:"taskId"`
	ContextID string   `json:"contextId"`
	Status    Status   `json:"status"`
	Metadata  Metadata `json:"metadata,omitzero"`
}

// ArtifactUpdate adds or replaces an artifact or, with Append, extends it.
type ArtifactUpdate struct {
	TaskID    string   `json:"taskId"`
	ContextID string   `json:"contextId"`
	Artifact  Artifact `json:"artifact"`
	Append    bool     `json:"append,omitzero"`
	LastChunk bool     `json:"lastChunk,omitzero"`
	Metadata  Metadata `json:"metadata,omitzero"`
}

// TextPart returns a part that holds text.
func TextPart(text string) Part { return Part{Text: &text} }

// AgentMessage returns a message from the agent that holds text.
func AgentMessage(text string) *Message {
	return &Message{MessageID: NewID(), Role: RoleAgent, Parts: []Part{TextPart(text)}}
}

// StatusEvent returns a change to state, explained by text unless that is empty.
func StatusEvent(state State, text string) Event {
	update := &StatusUpdate{Status: Status{State: state}}
	if text != "" {
		update.Status.Message = AgentMessage(text)
	}
	return Event{StatusUpdate: update}
}

// ArtifactEvent returns a whole new artifact made of parts.
func ArtifactEvent(parts ...Part) Event {
	return Event{ArtifactUpdate: &ArtifactUpdate{Artifact: Artifact{ArtifactID: NewID(), Parts: parts}, LastChunk: true}}
}

// Status returns the status that the event sets, or nil.
func (e Event) Status() *Status {
	switch {
	case e.Task != nil:
		return &e.Task.Status
	case e.StatusUpdate != nil:
		return &e.StatusUpdate.Status
	}
	return nil
}

// Address puts the given ids on the event and on every message in it.
func (e Event) Address(taskID, contextID string) {
	address := func(m *Message) {
		if m != nil {
			m.TaskID, m.ContextID = taskID, contextID
		}
	}
	switch {
	case e.Task != nil:
		e.Task.ID, e.Task.ContextID = taskID, contextID
		address(e.Task.Status.Message)
		for i := range e.Task.History {
			address(&e.Task.History[i])
		}
	case e.StatusUpdate != nil:
		e.StatusUpdate.TaskID, e.StatusUpdate.ContextID = taskID, contextID
		address(e.StatusUpdate.Status.Message)
	case e.ArtifactUpdate != nil:
		e.ArtifactUpdate.TaskID, e.ArtifactUpdate.ContextID = taskID, contextID
	default:
		address(e.Message)
	}
}

// KeepHistory keeps the newest length messages, or all of them if length is nil.
func (t *Task) KeepHistory(length *Int) {
	if length != nil && *length >= 0 && int(*length) < len(t.History) {
		t.History = t.History[len(t.History)-int(*length):]
	}
}
