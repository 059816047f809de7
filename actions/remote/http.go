package remote

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/postrider/postrider/actions"
	"github.com/postrider/postrider/crypto"
	"github.com/postrider/postrider/wire"
)

const service = "the action's service"

var errNothing = &actions.Failure{Text: service + " answered with nothing"}

// HTTP is an action that posts the message to a service. The service answers
// once, streams, or detaches and reports later.
type HTTP struct {
	Client *Client
	URL    string
	Header http.Header
	// Signer signs the request like a callback, for Endpoint.
	Signer   *crypto.Signer
	Endpoint string
}

type invocation struct {
	TaskID      string         `json:"taskId"`
	ContextID   string         `json:"contextId"`
	Skill       string         `json:"skill"`
	Principal   string         `json:"principal"`
	Attempt     int            `json:"attempt"`
	Input       jsontext.Value `json:"input"`
	Message     *wire.Message  `json:"message"`
	History     []wire.Message `json:"history"`
	Metadata    wire.Metadata  `json:"metadata,omitzero"`
	ReportURL   string         `json:"reportUrl"`
	ReportToken string         `json:"reportToken"`
}

// Run implements actions.Action.
func (h *HTTP) Run(ctx context.Context, run *actions.Run) error {
	body, err := invoke(ctx, run)
	if err == nil {
		err = run.AwaitLease(ctx)
	}
	if err != nil {
		return err
	}
	id, now := run.ID(), time.Now()
	header := h.Header.Clone()
	header.Set("Content-Type", "application/json")
	header.Set("Webhook-Id", id)
	header.Set("Webhook-Timestamp", strconv.FormatInt(now.Unix(), 10))
	header.Set("Webhook-Signature", h.Signer.Sign(h.Endpoint, id, now, body))
	response, err := h.Client.do(ctx, service, http.MethodPost, h.URL, header, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	switch mediaType, _ := contentType(response); {
	case response.StatusCode == http.StatusAccepted:
		return actions.ErrDetached
	case response.StatusCode != http.StatusOK:
		return &actions.Failure{Text: fmt.Sprintf("%s answered HTTP %d, and not 200 or 202", service, response.StatusCode)}
	case mediaType == ndjson || mediaType == eventStream:
		return h.relay(run, mediaType, response)
	}
	part, err := h.answer(response)
	if err != nil {
		return err
	}
	return run.Emit(wire.ArtifactEvent(part), wire.StatusEvent(wire.Completed, ""))
}

func invoke(ctx context.Context, run *actions.Run) ([]byte, error) {
	call := invocation{
		TaskID: run.TaskID, ContextID: run.ContextID, Skill: run.Skill.ID, Principal: run.Principal,
		Attempt: run.Attempt, Message: run.Message, Metadata: run.Metadata,
	}
	earlier, err := run.Earlier(ctx)
	if err != nil {
		return nil, err
	}
	if earlier != nil {
		if call.History = earlier.History; earlier.Status.Message != nil {
			call.History = append(call.History, *earlier.Status.Message)
		}
	}
	if call.Input, err = run.Input(); err != nil {
		return nil, err
	}
	if call.ReportURL, call.ReportToken, err = run.Reporting(); err != nil {
		return nil, err
	}
	return wire.Encode(call)
}

func (h *HTTP) relay(run *actions.Run, mediaType string, response *http.Response) error {
	var outcome error = errNothing
	for item, err := range h.Client.items(service, mediaType, response.Body) {
		if err != nil {
			return err
		}
		var event wire.Event
		if err := cmp.Or(h.Client.limits.CheckDepth(item), wire.Decode(item, &event)); err != nil {
			return garbage(service, err)
		}
		if err := run.Emit(event); err != nil || run.Over() {
			return err
		}
		outcome = nil
	}
	return outcome
}

// answer returns a whole reply as one part.
func (h *HTTP) answer(response *http.Response) (wire.Part, error) {
	mediaType, charset := contentType(response)
	content, err := h.Client.readAll(service, response.Body)
	switch {
	case err != nil:
		return wire.Part{}, err
	case len(bytes.TrimSpace(content)) == 0:
		return wire.Part{}, errNothing
	case mediaType == "application/json" || strings.HasSuffix(mediaType, "+json"):
		part := wire.Part{MediaType: mediaType}
		err := cmp.Or(h.Client.limits.CheckDepth(content), wire.Decode(content, &part.Data))
		return part, garbage(service, err)
	case mediaType != "" && !strings.HasPrefix(mediaType, "text/"):
		return wire.Part{}, &actions.Failure{Text: fmt.Sprintf("%s answered with %.100q, which is neither JSON, text nor a stream", service, mediaType)}
	}
	if name := strings.ToLower(charset); name != "" && name != "utf-8" {
		if encoding, err := htmlindex.Get(name); err == nil {
			content, _ = encoding.NewDecoder().Bytes(content) // it replaces what it cannot read
		}
	}
	if !utf8.Valid(content) {
		return wire.Part{}, &actions.Failure{Text: service + " answered with text that is not UTF-8, and named no other charset"}
	}
	return wire.Part{Text: new(string(content)), MediaType: mediaType}, nil
}
