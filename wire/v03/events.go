package v03

import "github.com/postrider/postrider/wire"

const (
	kindTask     = "task"
	kindMessage  = "message"
	kindStatus   = "status-update"
	kindArtifact = "artifact-update"
)

type statusUpdate struct {
	Kind      string        `json:"kind"`
	TaskID    string        `json:"taskId"`
	ContextID string        `json:"contextId"`
	Status    status        `json:"status"`
	Final     bool          `json:"final"`
	Metadata  wire.Metadata `json:"metadata,omitzero"`
}

type artifactUpdate struct {
	Kind      string        `json:"kind"`
	TaskID    string        `json:"taskId"`
	ContextID string        `json:"contextId"`
	Artifact  artifact      `json:"artifact"`
	Append    bool          `json:"append,omitzero"`
	LastChunk bool          `json:"lastChunk,omitzero"`
	Metadata  wire.Metadata `json:"metadata,omitzero"`
}

// EncodeTask returns the task in its 0.3 form, which is also a 0.3 push body.
// Equal tasks give equal bytes.
func EncodeTask(t *wire.Task) ([]byte, error) { return wire.Encode(fromTask(t)) }

// DecodeTask reads a 0.3 task.
func DecodeTask(data []byte) (*wire.Task, error) {
	var t task
	if err := wire.Decode(data, &t); err != nil {
		return nil, err
	}
	return t.wire(), nil
}

// EncodeEvent returns an item of a 0.3 stream, or the result of a send. final
// marks a status update as the last item of its stream.
func EncodeEvent(event wire.Event, final bool) ([]byte, error) {
	switch {
	case event.Task != nil:
		return EncodeTask(event.Task)
	case event.StatusUpdate != nil:
		u := event.StatusUpdate
		return wire.Encode(statusUpdate{
			Kind: kindStatus, TaskID: u.TaskID, ContextID: u.ContextID,
			Status: fromStatus(u.Status), Final: final, Metadata: u.Metadata,
		})
	case event.ArtifactUpdate != nil:
		u := event.ArtifactUpdate
		return wire.Encode(artifactUpdate{
			Kind: kindArtifact, TaskID: u.TaskID, ContextID: u.ContextID,
			Artifact: fromArtifact(u.Artifact), Append: u.Append, LastChunk: u.LastChunk, Metadata: u.Metadata,
		})
	default:
		return wire.Encode(fromMessage(event.Message))
	}
}

// ConvertEvent is EncodeEvent for an event that is encoded in its 1.0 form.
func ConvertEvent(body []byte, final bool) ([]byte, error) {
	var event wire.Event
	if err := wire.Decode(body, &event); err != nil {
		return nil, err
	}
	return EncodeEvent(event, final)
}

// DecodeEvent is the inverse of EncodeEvent.
func DecodeEvent(data []byte) (event wire.Event, final bool, err error) {
	var head struct {
		Kind string `json:"kind"`
	}
	if err := wire.Decode(data, &head); err != nil {
		return event, false, err
	}
	switch head.Kind {
	case kindTask:
		event.Task, err = DecodeTask(data)
	case kindMessage:
		var m message
		err = wire.Decode(data, &m)
		event.Message = m.wire()
	case kindStatus:
		var u statusUpdate
		err = wire.Decode(data, &u)
		event.StatusUpdate = &wire.StatusUpdate{TaskID: u.TaskID, ContextID: u.ContextID, Status: u.Status.wire(), Metadata: u.Metadata}
		final = u.Final
	case kindArtifact:
		var u artifactUpdate
		err = wire.Decode(data, &u)
		event.ArtifactUpdate = &wire.ArtifactUpdate{
			TaskID: u.TaskID, ContextID: u.ContextID, Artifact: u.Artifact.wire(),
			Append: u.Append, LastChunk: u.LastChunk, Metadata: u.Metadata,
		}
	default:
		err = wire.Invalid("kind", "must be %s, %s, %s or %s", kindTask, kindMessage, kindStatus, kindArtifact)
	}
	return event, final, err
}
