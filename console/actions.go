package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"github.com/postrider/postrider/operations"
)

func endpointOf(r *http.Request) (*operations.Endpoint, error) {
	return operations.EndpointAt(field(r, "principal"), field(r, "url"))
}

func (c *console) pauseEndpoint(r *http.Request) (string, error) {
	endpoint, err := endpointOf(r)
	if err != nil {
		return "", err
	}
	return "Paused " + endpoint.Origin + ". Its callbacks wait until you resume it.", c.operator.PauseEndpoint(r.Context(), endpoint)
}

func (c *console) resumeEndpoint(r *http.Request) (string, error) {
	return mendEndpoint(r, "Resumed", c.operator.ResumeEndpoint)
}

func (c *console) replayEndpoint(r *http.Request) (string, error) {
	return mendEndpoint(r, "Replaying", c.operator.ReplayEndpoint)
}

func mendEndpoint(r *http.Request, verb string, mend func(context.Context, *operations.Endpoint) (int, error)) (string, error) {
	endpoint, err := endpointOf(r)
	if err != nil {
		return "", err
	}
	// A long backlog takes many steps, which must not stop halfway if the browser leaves.
	configs, err := mend(context.WithoutCancel(r.Context()), endpoint)
	return fmt.Sprintf("%s %s: %s.", verb, endpoint.Origin, plural(configs, "push config")), err
}

func (c *console) cancel(r *http.Request) (string, error) {
	key, err := taskKey(r)
	if err == nil {
		_, err = c.operator.Cancel(r.Context(), key)
	}
	return "Canceled the task.", err
}

func (c *console) resume(r *http.Request) (string, error) {
	key, err := taskKey(r)
	if err == nil {
		_, err = c.operator.Resume(r.Context(), key, r.PostFormValue("config"))
	}
	return "Trying the push config again now.", err
}

func (c *console) replay(r *http.Request) (string, error) {
	key, keyErr := taskKey(r)
	from, fromErr := number(r, "from")
	if err := cmp.Or(keyErr, fromErr); err != nil {
		return "", err
	}
	_, err := c.operator.Replay(r.Context(), key, r.PostFormValue("config"), from)
	return fmt.Sprintf("Replaying from event %d.", from), err
}

func (c *console) decide(approve bool) func(*http.Request) (string, error) {
	return func(r *http.Request) (string, error) {
		decision, err := c.operator.Decide(r.Context(), r.PathValue("id"), approve, field(r, "reason"))
		if err != nil {
			return "", err
		}
		return "The message was " + decision.Decision + ".", nil
	}
}
