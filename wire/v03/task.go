// Package v03 converts between the types of package wire and the JSON of A2A
// 0.3, in both directions. Data and metadata stay raw, so no number is rounded.
//
// 0.3 has no file name or media type on text and data parts, so those are left
// out. Decoding checks shapes only: validate its result as you would 1.0 input.
package v03

import (
	"maps"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postrider/postrider/wire"
)

type task struct {
	Kind      string        `json:"kind"`
	ID        string        `json:"id"`
	ContextID string        `json:"contextId"`
	Status    status        `json:"status"`
	Artifacts []artifact    `json:"artifacts,omitempty"`
	History   []*message    `json:"history,omitempty"`
	Metadata  wire.Metadata `json:"metadata,omitzero"`
}

func fromTask(t *wire.Task) task {
	return task{
		Kind: kindTask, ID: t.ID, ContextID: t.ContextID, Status: fromStatus(t.Status), Metadata: t.Metadata,
		Artifacts: each(t.Artifacts, fromArtifact),
		History:   each(t.History, func(m wire.Message) *message { return fromMessage(&m) }),
	}
}

func (t task) wire() *wire.Task {
	out := &wire.Task{
		ID: t.ID, ContextID: t.ContextID, Status: t.Status.wire(), Metadata: t.Metadata,
		Artifacts: each(t.Artifacts, artifact.wire),
	}
	for _, m := range t.History {
		if m != nil {
			out.History = append(out.History, *m.wire())
		}
	}
	return out
}

type status struct {
	State     string   `json:"state"`
	Message   *message `json:"message,omitzero"`
	Timestamp string   `json:"timestamp,omitzero"`
}

func fromStatus(s wire.Status) status {
	out := status{State: states.old(s.State), Message: fromMessage(s.Message)}
	if !s.Timestamp.IsZero() {
		out.Timestamp = s.Timestamp.Format(time.RFC3339Nano)
	}
	return out
}

func (s status) wire() wire.Status {
	// 0.3 allows any ISO 8601 time. One without a zone names no instant, and is left out.
	timestamp, _ := time.Parse(time.RFC3339Nano, s.Timestamp)
	return wire.Status{State: states.current(s.State), Message: s.Message.wire(), Timestamp: timestamp.UTC()}
}

type message struct {
	Kind             string        `json:"kind"`
	MessageID        string        `json:"messageId"`
	ContextID        string        `json:"contextId,omitzero"`
	TaskID           string        `json:"taskId,omitzero"`
	Role             string        `json:"role"`
	Parts            []part        `json:"parts"`
	Metadata         wire.Metadata `json:"metadata,omitzero"`
	Extensions       []string      `json:"extensions,omitempty"`
	ReferenceTaskIDs []string      `json:"referenceTaskIds,omitempty"`
}

func fromMessage(m *wire.Message) *message {
	if m == nil {
		return nil
	}
	return &message{
		Kind: kindMessage, MessageID: m.MessageID, ContextID: m.ContextID, TaskID: m.TaskID,
		Role: roles.old(m.Role), Parts: each(m.Parts, fromPart),
		Metadata: m.Metadata, Extensions: m.Extensions, ReferenceTaskIDs: m.ReferenceTaskIDs,
	}
}

func (m *message) wire() *wire.Message {
	if m == nil {
		return nil
	}
	return &wire.Message{
		MessageID: m.MessageID, ContextID: m.ContextID, TaskID: m.TaskID,
		Role: roles.current(m.Role), Parts: each(m.Parts, part.wire),
		Metadata: m.Metadata, Extensions: m.Extensions, ReferenceTaskIDs: m.ReferenceTaskIDs,
	}
}

type artifact struct {
	ArtifactID  string        `json:"artifactId"`
	Name        string        `json:"name,omitzero"`
	Description string        `json:"description,omitzero"`
	Parts       []part        `json:"parts"`
	Metadata    wire.Metadata `json:"metadata,omitzero"`
	Extensions  []string      `json:"extensions,omitempty"`
}

func fromArtifact(a wire.Artifact) artifact {
	return artifact{
		ArtifactID: a.ArtifactID, Name: a.Name, Description: a.Description,
		Parts: each(a.Parts, fromPart), Metadata: a.Metadata, Extensions: a.Extensions,
	}
}

func (a artifact) wire() wire.Artifact {
	return wire.Artifact{
		ArtifactID: a.ArtifactID, Name: a.Name, Description: a.Description,
		Parts: each(a.Parts, part.wire), Metadata: a.Metadata, Extensions: a.Extensions,
	}
}

type part struct {
	Kind     string         `json:"kind"`
	Text     *string        `json:"text,omitzero"`
	File     file           `json:"file,omitzero"`
	Data     jsontext.Value `json:"data,omitzero"`
	Metadata wire.Metadata  `json:"metadata,omitzero"`
}

type file struct {
	Bytes    *string `json:"bytes,omitzero"`
	URI      *string `json:"uri,omitzero"`
	Name     string  `json:"name,omitzero"`
	MimeType string  `json:"mimeType,omitzero"`
}

// 0.3 data must be an object. The official SDKs carry any other value as
// {"value": …}, and say so under this metadata key.
const wrappedKey = "data_part_compat"

func fromPart(p wire.Part) part {
	out := part{Kind: "data", Data: p.Data, Metadata: p.Metadata}
	switch {
	case p.Text != nil:
		out.Kind, out.Text = "text", p.Text
	case p.Raw != nil || p.URL != nil:
		out.Kind, out.File = "file", file{Bytes: p.Raw, URI: p.URL, Name: p.Filename, MimeType: p.MediaType}
	case p.Data != nil && p.Data.Kind() != '{':
		out.Data = append(append(jsontext.Value(`{"value":`), p.Data...), '}')
		out.Metadata = wire.Metadata{}
		maps.Copy(out.Metadata, p.Metadata)
		out.Metadata[wrappedKey] = jsontext.Value("true")
	}
	return out
}

func (p part) wire() wire.Part {
	out := wire.Part{
		Text: p.Text, Raw: p.File.Bytes, URL: p.File.URI, Data: p.Data,
		Filename: p.File.Name, MediaType: p.File.MimeType, Metadata: p.Metadata,
	}
	var wrapper wire.Metadata
	if p.Metadata[wrappedKey].Kind() == 't' && wire.Decode(p.Data, &wrapper) == nil && len(wrapper) == 1 && wrapper["value"] != nil {
		out.Data = wrapper["value"]
		if delete(out.Metadata, wrappedKey); len(out.Metadata) == 0 {
			out.Metadata = nil
		}
	}
	return out
}

// names maps an enum's values to their 0.3 names. A value that it lacks passes
// through, for validation to refuse.
type names[T ~string] map[T]string

var roles = names[wire.Role]{wire.RoleUser: "user", wire.RoleAgent: "agent"}

var states = names[wire.State]{
	wire.Submitted: "submitted", wire.Working: "working", wire.Completed: "completed",
	wire.Failed: "failed", wire.Canceled: "canceled", wire.Rejected: "rejected",
	wire.InputRequired: "input-required", wire.AuthRequired: "auth-required",
}

func (n names[T]) old(value T) string {
	if name, ok := n[value]; ok {
		return name
	}
	return string(value)
}

func (n names[T]) current(old string) T {
	for value, name := range n {
		if name == old {
			return value
		}
	}
	return T(old)
}

func each[From, To any](items []From, convert func(From) To) []To {
	if items == nil {
		return nil
	}
	out := make([]To, len(items))
	for i, item := range items {
		out[i] = convert(item)
	}
	return out
}
