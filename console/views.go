package console

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/postrider/postrider/operations"
	"github.com/postrider/postrider/tasks"
	"github.com/postrider/postrider/wire"
)

const (
	endpointsInOverview = 5
	// Each approval is read from its task's log.
	approvalsAtOnce = 10
)

func field(r *http.Request, name string) string { return strings.TrimSpace(r.FormValue(name)) }

func pageOf(r *http.Request) operations.Page { return operations.Page{Token: field(r, "page")} }

func number(r *http.Request, name string) (int, error) {
	n, err := strconv.ParseInt(cmp.Or(field(r, name), "0"), 10, 32)
	if err != nil {
		return 0, wire.Invalid(name, "must be an event's number")
	}
	return int(n), nil
}

func taskKey(r *http.Request) (uuid.UUID, error) {
	key, err := uuid.Parse(r.PathValue("key"))
	if err != nil {
		return key, tasks.ErrNotFound
	}
	return key, nil
}

func (c *console) overview(r *http.Request) (any, error) {
	endpoints, err := c.operator.Endpoints(r.Context())
	latest, sampled := c.monitor.Latest()
	return struct {
		operations.Sample
		Sampled   bool
		Charts    []chart
		Endpoints []operations.Endpoint
	}{latest, sampled, chartsOf(c.monitor.History()), endpoints[:min(len(endpoints), endpointsInOverview)]}, err
}

func (c *console) endpoints(r *http.Request) (any, error) {
	endpoints, err := c.operator.Endpoints(r.Context())
	return struct {
		Items []operations.Endpoint
		Cut   bool
	}{endpoints, len(endpoints) == operations.MaxEndpoints}, err
}

func (c *console) deliveries(r *http.Request) (any, error) {
	return c.operator.Troubled(r.Context(), operations.Trouble{
		Principal: field(r, "principal"), EndpointID: field(r, "endpoint"), State: field(r, "state"), Page: pageOf(r),
	})
}

func (c *console) tasks(r *http.Request) (any, error) {
	return c.operator.Tasks(r.Context(), operations.Search{
		ID: field(r, "id"), Principal: field(r, "principal"), State: operations.State(field(r, "state")), Page: pageOf(r),
	})
}

type timeline struct{ *operations.Timeline }

// AttemptsAt returns one config's attempts at an event.
func (timeline) AttemptsAt(event operations.Event, configID string) []operations.Attempt {
	return slices.DeleteFunc(slices.Clone(event.Attempts), func(a operations.Attempt) bool { return a.ConfigID != configID })
}

func (c *console) task(r *http.Request) (any, error) {
	key, keyErr := taskKey(r)
	after, afterErr := number(r, "after")
	if err := cmp.Or(keyErr, afterErr); err != nil {
		return nil, err
	}
	found, err := c.operator.Timeline(r.Context(), key, after)
	return timeline{found}, err
}

func (c *console) deadLetters(r *http.Request) (any, error) {
	return c.operator.DeadLetters(r.Context(), "", pageOf(r))
}

func (c *console) approvals(r *http.Request) (any, error) {
	return c.operator.Approvals(r.Context(), operations.Page{Size: approvalsAtOnce, Token: field(r, "page")})
}
