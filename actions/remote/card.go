package remote

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/postrider/postrider/actions"
	"github.com/postrider/postrider/wire"
)

const (
	cardTimeout = 10 * time.Second
	jsonRPC     = "JSONRPC"
	httpJSON    = "HTTP+JSON"
)

// The second is where agents from before A2A 0.3 keep their card.
var cardPaths = []string{"/.well-known/agent-card.json", "/.well-known/agent.json"}

// Card is what Postrider needs of an agent's card, of A2A 1.0 or 0.3.
type Card struct {
	Name, Description                     string
	DefaultInputModes, DefaultOutputModes []string
	Skills                                []struct {
		ID, Name, Description                   string
		Tags, Examples, InputModes, OutputModes []string
	}
	Capabilities        struct{ Streaming bool }
	SupportedInterfaces []endpoint

	// These are 0.3's.
	URL, PreferredTransport string
	AdditionalInterfaces    []struct{ URL, Transport string }

	chosen endpoint
}

// endpoint is one way to reach an agent.
type endpoint struct{ URL, ProtocolBinding, ProtocolVersion, Tenant string }

func (e endpoint) is03() bool   { return strings.HasPrefix(e.ProtocolVersion, "0.") }
func (e endpoint) isREST() bool { return strings.EqualFold(e.ProtocolBinding, httpJSON) }

// endpoints lists those that Postrider can speak to, best first.
func (c *Card) endpoints() (usable []endpoint) {
	all := append(slices.Clone(c.SupportedInterfaces), endpoint{URL: c.URL, ProtocolBinding: cmp.Or(c.PreferredTransport, jsonRPC), ProtocolVersion: "0.3"})
	for _, other := range c.AdditionalInterfaces {
		all = append(all, endpoint{URL: other.URL, ProtocolBinding: other.Transport, ProtocolVersion: "0.3"})
	}
	for _, spoken := range [][2]string{{jsonRPC, "1"}, {httpJSON, "1"}, {jsonRPC, "0"}} {
		for _, e := range all {
			major, _, _ := strings.Cut(cmp.Or(e.ProtocolVersion, "1"), ".")
			if e.URL != "" && strings.EqualFold(e.ProtocolBinding, spoken[0]) && major == spoken[1] {
				usable = append(usable, e)
			}
		}
	}
	return usable
}

// Card returns the agent's card. It is read once, and again after a send has
// failed. The error is an *actions.Failure, Unstarted if waiting may help.
func (a *A2A) Card(ctx context.Context) (*Card, error) {
	if card := a.card.Load(); card != nil {
		return card, nil
	}
	card, err, _ := a.reading.Do("", func() (any, error) {
		// Other runs share this read, so the end of this one must not end it.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cardTimeout)
		defer cancel()
		card, err := a.findCard(ctx)
		a.card.Store(card)
		return card, err
	})
	return card.(*Card), err
}

// findCard takes the URL for the agent's card, its base or its endpoint.
func (a *A2A) findCard(ctx context.Context) (*Card, error) {
	given, err := url.Parse(a.URL)
	if err != nil {
		return nil, &actions.Failure{Text: agent + " has no usable URL"}
	}
	if named := path.Base(given.Path); strings.HasSuffix(named, ".json") || named == "card" || named == "agent-card" {
		return a.readCard(ctx, given, func(stated *url.URL) *url.URL { return stated })
	}
	// A card often names an address that works only on the agent's own machine,
	// and the operator's headers are meant for the host that the operator gave.
	base := strings.TrimSuffix(given.Path, "/")
	at := func(place string) *url.URL {
		moved := *given
		moved.Path, moved.RawPath = place, ""
		return &moved
	}
	var first error
	for _, root := range slices.Compact([]string{base, ""}) {
		for _, cardPath := range cardPaths {
			card, err := a.readCard(ctx, at(root+cardPath), func(stated *url.URL) *url.URL {
				switch {
				case root != base:
					return given
				case stated.Host == given.Host || strings.HasPrefix(stated.Path+"/", base+"/"):
					return at(stated.Path)
				}
				return at(base + stated.Path)
			})
			if err == nil || mayPass(err) {
				return card, err
			}
			first = cmp.Or(first, err)
		}
	}
	return nil, first
}

// readCard reads one place. locate says where an endpoint on that card is.
func (a *A2A) readCard(ctx context.Context, place *url.URL, locate func(stated *url.URL) *url.URL) (*Card, error) {
	const who = "the agent's card"
	var content []byte
	response, err := a.Client.do(ctx, who, http.MethodGet, place.String(), a.header(version10), nil)
	if err == nil {
		defer response.Body.Close()
		content, err = a.Client.readAll(who, response.Body)
	}
	if failure, ok := errors.AsType[*actions.Failure](err); ok {
		failure.Unstarted = mayPass(err)
		return nil, failure
	}
	card := &Card{}
	if err := wire.Decode(content, card); err != nil {
		return nil, &actions.Failure{Text: who + " is not valid: " + err.Error()}
	}
	for _, candidate := range card.endpoints() {
		stated, err := place.Parse(candidate.URL)
		if err != nil {
			continue
		}
		located := locate(stated)
		candidate.URL = located.String()
		if card.chosen.URL == "" {
			card.chosen = candidate
		}
		if strings.TrimSuffix(located.Path, "/") == strings.TrimSuffix(stated.Path, "/") {
			card.chosen = candidate
			break
		}
	}
	if card.chosen.URL == "" {
		return nil, &actions.Failure{Text: who + " offers neither JSON-RPC (A2A 1.0 or 0.3) nor HTTP+JSON (1.0)"}
	}
	return card, nil
}

func mayPass(err error) bool {
	failure, ok := errors.AsType[*actions.Failure](err)
	return ok && (failure.Passing || failure.Unstarted)
}
