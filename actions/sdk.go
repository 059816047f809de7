package actions

import (
	stdjson "encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postrider/postrider/wire"
)

// The SDK's own decoding rounds numbers, so its values are built here.

func sdkTask(task *wire.Task) *a2a.Task {
	converted := &a2a.Task{
		ID: a2a.TaskID(task.ID), ContextID: task.ContextID, Metadata: sdkMetadata(task.Metadata),
		Status: a2a.TaskStatus{State: a2a.TaskState(task.Status.State), Message: sdkMessage(task.Status.Message), Timestamp: &task.Status.Timestamp},
	}
	for _, message := range task.History {
		converted.History = append(converted.History, sdkMessage(&message))
	}
	for _, a := range task.Artifacts {
		converted.Artifacts = append(converted.Artifacts, &a2a.Artifact{
			ID: a2a.ArtifactID(a.ArtifactID), Name: a.Name, Description: a.Description,
			Parts: sdkParts(a.Parts), Metadata: sdkMetadata(a.Metadata), Extensions: a.Extensions,
		})
	}
	return converted
}

func sdkMessage(m *wire.Message) *a2a.Message {
	if m == nil {
		return nil
	}
	converted := &a2a.Message{
		ID: m.MessageID, ContextID: m.ContextID, TaskID: a2a.TaskID(m.TaskID), Role: a2a.MessageRole(m.Role),
		Parts: sdkParts(m.Parts), Metadata: sdkMetadata(m.Metadata), Extensions: m.Extensions,
	}
	for _, id := range m.ReferenceTaskIDs {
		converted.ReferenceTasks = append(converted.ReferenceTasks, a2a.TaskID(id))
	}
	return converted
}

func sdkParts(parts []wire.Part) a2a.ContentParts {
	converted := make(a2a.ContentParts, len(parts))
	for i, p := range parts {
		part := &a2a.Part{Filename: p.Filename, MediaType: p.MediaType, Metadata: sdkMetadata(p.Metadata)}
		switch {
		case p.Text != nil:
			part.Content = a2a.Text(*p.Text)
		case p.URL != nil:
			part.Content = a2a.URL(*p.URL)
		case p.Raw != nil:
			content, _ := p.Bytes() // checked before it was stored
			part.Content = a2a.Raw(content)
		default:
			part.Content = a2a.Data{Value: sdkValue(p.Data)}
		}
		converted[i] = part
	}
	return converted
}

func sdkMetadata(metadata wire.Metadata) map[string]any {
	if metadata == nil {
		return nil
	}
	converted := make(map[string]any, len(metadata))
	for name, value := range metadata {
		converted[name] = sdkValue(value)
	}
	return converted
}

func sdkValue(raw jsontext.Value) (value any) {
	_ = json.Unmarshal(raw, &value, exactNumbers) // checked before it was stored
	return value
}

// exactNumbers gives an agent the float64 that it expects, but a json.Number
// where that would change the value.
var exactNumbers = json.WithUnmarshalers(json.UnmarshalFromFunc(func(dec *jsontext.Decoder, value *any) error {
	if dec.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	raw, err := dec.ReadValue()
	text := string(raw)
	if number, rangeErr := strconv.ParseFloat(text, 64); rangeErr == nil && digits(text) == digits(strconv.FormatFloat(number, 'e', -1, 64)) {
		*value = number
	} else {
		*value = stdjson.Number(text)
	}
	return err
}))

// digits returns a number's significant digits.
func digits(number string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
}

func fromSDK(item a2a.Event) (event wire.Event, err error) {
	encoded, err := a2a.StreamResponse{Event: item}.MarshalJSON()
	if err == nil {
		err = wire.Decode(encoded, &event)
	}
	return event, err
}
