package operations

import (
	"context"
	_ "embed"
	"strings"
	"time"

	"github.com/postrider/postrider/callbacks/destination"
	"github.com/postrider/postrider/crypto"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/wire"
)

var (
	//go:embed endpoints.sql
	endpointQueries string
	endpointsSQL    = strings.ReplaceAll(postgres.Named(endpointQueries, "endpoints"), "{troubled}", postgres.Named(endpointQueries, "troubled"))
)

const (
	// MaxEndpoints is the length of a list of endpoints that may have left out the least bad.
	MaxEndpoints   = 500
	configsCounted = 10_000
)

// Endpoint is one principal's receiver at one origin.
type Endpoint struct {
	ID        string
	Principal string
	Origin    string
	// State is, from worst to best: down, failing, dead, paused, busy or disabled.
	State string
	// Breaker is closed, open, "open for a URL" or paused.
	Breaker   string
	Since     *time.Time
	NextProbe *time.Time
	LastError string
	// Waiting, Dead and Disabled count configs, and Backlog the events owed to the first two.
	Waiting  int
	Dead     int
	Disabled int
	Backlog  int
	// AtLeast says that there were too many configs to count them all.
	AtLeast bool
}

// Endpoints lists, worst first, those that have trouble, a backlog or a pause.
func (o *Operator) Endpoints(ctx context.Context) ([]Endpoint, error) {
	return o.endpoints(ctx, "")
}

func (o *Operator) endpoints(ctx context.Context, id string) ([]Endpoint, error) {
	if err := checkText(id); err != nil {
		return nil, err
	}
	found, err := postgres.Rows[Endpoint](ctx, o.db, endpointsSQL, id, MaxEndpoints, configsCounted)
	for i := range found {
		endpoint := &found[i]
		endpoint.Origin, _ = destination.Origin(endpoint.Origin) // It was checked before it was stored.
		endpoint.LastError = maskText([]byte(endpoint.LastError))
	}
	return found, err
}

// EndpointAt names the endpoint of a principal's URL, to pause, resume or replay
// it. Only its ID, Principal and Origin are set.
func EndpointAt(principal, url string) (*Endpoint, error) {
	origin, err := destination.Origin(url)
	switch {
	case err != nil:
		return nil, wire.Invalid("the URL", "is refused: %v", err)
	case principal == "":
		return nil, wire.Invalid("the principal", "is required")
	}
	return &Endpoint{ID: crypto.EndpointID(principal, origin), Principal: principal, Origin: origin}, checkText(principal)
}

// PauseEndpoint holds back an endpoint's callbacks, and loses none. A sender
// that is at work on a config first finishes what that is owed.
func (o *Operator) PauseEndpoint(ctx context.Context, e *Endpoint) error {
	return o.configs.Pause(ctx, e.Principal, e.ID, e.Origin)
}

// ResumeEndpoint ends a pause, and has the endpoint's dead, parked and retrying
// configs tried now, each from its cursor. It returns how many those were.
func (o *Operator) ResumeEndpoint(ctx context.Context, e *Endpoint) (int, error) {
	if err := o.configs.Unpause(ctx, e.ID); err != nil {
		return 0, err
	}
	return o.configs.ResumeEndpoint(ctx, e.Principal, e.ID)
}

// ReplayEndpoint sends the same configs their tasks' events from the first on,
// under new webhook ids. A pause stays.
func (o *Operator) ReplayEndpoint(ctx context.Context, e *Endpoint) (int, error) {
	return o.configs.ReplayEndpoint(ctx, e.Principal, e.ID)
}
