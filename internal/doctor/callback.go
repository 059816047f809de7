package doctor

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/postrider/postrider/callbacks"
	"github.com/postrider/postrider/callbacks/destination"
	"github.com/postrider/postrider/wire"
)

var anywhere = []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}

// callback sends nothing itself. A worker does, under its own policy and keys,
// so the finding holds for real callbacks whatever flags this command was given.
func (e *exam) callback(ctx context.Context) Finding {
	if e.CallbackURL == "" {
		return found(Skipped, "", "give a URL to have a worker send it a test callback")
	}
	const mendURL = "give a URL such as https://hooks.example.com/a2a"
	origin, err := destination.Origin(e.CallbackURL)
	if err != nil {
		return found(Failed, mendURL, "%v", err)
	}
	parsed, _ := url.Parse(origin) // Origin has parsed it.
	policy, err := destination.NewPolicy([]string{parsed.Hostname()}, anywhere, true)
	if err != nil {
		return found(Failed, mendURL, "%v", err)
	}
	configs := callbacks.Configs{DB: e.db, Policy: policy, Limits: wire.Limits{IDBytes: len(wire.NewID()), URLBytes: len(e.CallbackURL)}}
	switch result, err := configs.Ping(ctx, e.Principal, &wire.PushConfig{URL: e.CallbackURL}); {
	case err != nil:
		return found(Failed, "check that the workers have a signing seed and an encryption key, and try again", "%v", err)
	case result.Delivered:
		return found(OK, "", "%s answered %d in %.0f ms", origin, result.Status, result.Millis)
	case result.Status == 0:
		return found(Failed, mendCause(result.Cause, parsed.Hostname()), "%s: %s", origin, result.Cause)
	default:
		return found(Failed, mendStatus(result), "%s answered %d", origin, result.Status)
	}
}

func mendCause(cause, host string) string {
	for _, known := range []struct{ words, mend string }{
		{"allowlist", "start the apis and workers with --callback-allowed-host " + host},
		{"is blocked", "start the apis and workers with --callback-allowed-network for that address"},
		{"https", "use https, or start the apis and workers with --callback-allow-http and --callback-allowed-network"},
		{"unknown authority", "give the workers that authority with --callback-ca-file"},
		{"certificate", "renew the receiver's certificate, for " + host},
		{"host name", "check the name, and the workers' DNS"},
	} {
		if strings.Contains(cause, known.words) {
			return known.mend
		}
	}
	return "check that the receiver runs at this scheme and port, and that the workers can reach it"
}

func mendStatus(result *callbacks.PingResult) string {
	switch status := result.Status; {
	case status/100 == 3:
		return "give the final URL, since redirects are never followed"
	case status == http.StatusBadRequest, status == http.StatusUnauthorized, status == http.StatusForbidden:
		return "check --principal: the receiver must verify for the endpoint id " + result.Endpoint + ". A test callback carries no push token"
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed:
		return "check the path, which must take a POST"
	}
	return "read the receiver's log: it must answer 2xx"
}
