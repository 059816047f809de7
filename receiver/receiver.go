// Package receiver takes Postrider's callbacks in a Go program. Its [Handler]
// checks each one, drops repeats, and calls a function of yours with the event.
package receiver

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// tokenHeader carries a push config's token.
const tokenHeader = "X-A2A-Notification-Token" //nolint:gosec // The name of a header.

// Handler receives the callbacks of one principal at one origin.
//
// Events of one push config reach your function one at a time and in order.
// Those of different configs reach it concurrently. What was handled is kept in
// memory only, so a restart or a second replica may see an event again: where
// that matters, store [Event.ID] together with the event's effects.
type Handler struct {
	options  Options
	keys     *keys
	progress *progress
	handle   func(context.Context, Event) error
}

// New returns a handler that calls handle for each new event. If handle returns
// an error or panics, Postrider sends that event again, and holds back the later
// ones of its config. The context ends when Postrider stops waiting.
//
// New makes no request: keys are fetched when the first callback arrives.
func New(options Options, handle func(context.Context, Event) error) (*Handler, error) {
	if handle == nil {
		return nil, errors.New("give a function to handle events")
	}
	if err := options.fillIn(); err != nil {
		return nil, err
	}
	keys, err := newKeys(options)
	if err != nil {
		return nil, err
	}
	return &Handler{options: options, keys: keys, progress: newProgress(options.RememberedConfigs), handle: handle}, nil
}

// EndpointID returns the id that signatures must be bound to.
func (h *Handler) EndpointID() string { return h.keys.endpoint }

// ServeHTTP answers 204 only if the event has been handled, now or before.
// Other answers say no more than their status; [Options.OnError] gets the cause.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if status, err := h.receive(w, r); err != nil {
		h.options.OnError(r, err)
		http.Error(w, http.StatusText(status), status)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func (h *Handler) receive(w http.ResponseWriter, r *http.Request) (status int, err error) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return http.StatusMethodNotAllowed, errors.New("the request is not a POST")
	}
	if !matches(r.Header.Get(tokenHeader), h.options.Token) {
		return http.StatusUnauthorized, errors.New("the push config's token is missing or wrong")
	}
	if !matches(r.Header.Get("Authorization"), h.options.Authorization) {
		return http.StatusUnauthorized, errors.New("the push config's credentials are missing or wrong")
	}

	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, h.options.MaxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return http.StatusRequestEntityTooLarge, fmt.Errorf("the body is larger than %d bytes", h.options.MaxBodyBytes)
	}
	if err != nil {
		return http.StatusBadRequest, fmt.Errorf("read the body: %w", err)
	}
	if err := h.keys.verify(r.Context(), r.Header, body); errors.Is(err, errNoKeys) {
		return http.StatusServiceUnavailable, err
	} else if err != nil {
		return http.StatusUnauthorized, err
	}

	event, prefix, err := parseEvent(r.Header, body)
	if err != nil {
		return http.StatusBadRequest, err
	}
	err = h.progress.once(r.Context(), prefix, event.Number, func() error { return h.handle(r.Context(), event) })
	if err != nil {
		return http.StatusInternalServerError, fmt.Errorf("handle event %s: %w", event.ID, err)
	}
	return http.StatusNoContent, nil
}

// matches accepts anything if no secret is set. It compares digests, so its
// time tells nothing of the secret, not even the length.
func matches(given, secret string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(secret))
	return secret == "" || subtle.ConstantTimeCompare(a[:], b[:]) == 1
}
