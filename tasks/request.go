package tasks

import (
	"context"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postrider/postrider/internal/telemetry"
	"github.com/postrider/postrider/wire"
)

// Request is what came with a message. It is stored for the action, and is in
// no view of the task.
type Request struct {
	Metadata            wire.Metadata `json:"metadata,omitzero"`
	AcceptedOutputModes []string      `json:"acceptedOutputModes,omitempty"`
	// Headers are the service parameters, never a credential.
	Headers http.Header `json:"headers,omitempty"`
	// BaseURL is that of the api that took the message.
	BaseURL string `json:"baseUrl,omitzero"`
	// Trace is the traceparent of the send, if it was traced.
	Trace string `json:"trace,omitzero"`
}

type headersKey struct{}

var serviceParameters = []string{"A2a-Extensions", "Accept-Language"}

// WithHeaders passes a send's service parameters on to its action.
func WithHeaders(ctx context.Context, header http.Header) context.Context {
	ctx = telemetry.Extract(ctx, header)
	kept := http.Header{}
	for _, name := range serviceParameters {
		for _, value := range header[name] {
			if _, err := jsontext.AppendQuote(nil, value); err == nil {
				kept.Add(name, value)
			}
		}
	}
	if len(kept) == 0 {
		return ctx
	}
	return context.WithValue(ctx, headersKey{}, kept)
}

func encodeRequest(ctx context.Context, req *wire.SendRequest, baseURL string) ([]byte, error) {
	headers, _ := ctx.Value(headersKey{}).(http.Header)
	request := Request{Metadata: req.Metadata, AcceptedOutputModes: req.Configuration.AcceptedOutputModes, Headers: headers, BaseURL: baseURL, Trace: telemetry.Parent(ctx)}
	if request.Metadata == nil && request.AcceptedOutputModes == nil && headers == nil && baseURL == "" && request.Trace == "" {
		return nil, nil
	}
	return wire.Encode(request)
}

// Route is what a message itself says about the skill to run.
type Route struct {
	// Skill is empty if the message names none.
	Skill string
	// Input is nil if the message gives none explicitly.
	Input jsontext.Value
	// Capability is set if the skill was named by metadata.aip.capability_id.
	Capability bool
}

// RouteOf reads the route from a request's metadata and its message.
func RouteOf(metadata wire.Metadata, message *wire.Message) (Route, error) {
	var input jsontext.Value
	for _, source := range []wire.Metadata{metadata, message.Metadata} {
		var aip struct {
			CapabilityID string         `json:"capability_id"`
			Input        jsontext.Value `json:"input"`
		}
		if source["aip"] == nil {
			continue
		}
		if wire.Decode(source["aip"], &aip) != nil {
			return Route{}, wire.Invalid("metadata.aip", "must be an object whose capability_id is a string")
		}
		if input == nil {
			input = aip.Input
		}
		if aip.CapabilityID != "" {
			return Route{Skill: aip.CapabilityID, Input: input, Capability: true}, nil
		}
	}
	for _, part := range message.Parts {
		var named wire.Metadata
		var skill string
		if part.Data.Kind() == '{' && wire.Decode(part.Data, &named) == nil && named["skill"].Kind() == '"' && wire.Decode(named["skill"], &skill) == nil {
			return Route{Skill: skill, Input: named["input"]}, nil
		}
	}
	return Route{Input: input}, nil
}

// InputFor returns the explicit input, or else the message's first text as {"text"}.
func (r Route) InputFor(message *wire.Message) (jsontext.Value, error) {
	if r.Input != nil {
		return r.Input, nil
	}
	var input struct {
		Text *string `json:"text,omitzero"`
	}
	for i := 0; i < len(message.Parts) && input.Text == nil; i++ {
		input.Text = message.Parts[i].Text
	}
	return wire.Encode(input)
}
