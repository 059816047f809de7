package receiver

import (
	"cmp"
	"errors"
	"log/slog"
	"net/http"
	"time"
)

// The values of options that are left zero.
const (
	// DefaultMaxBodyBytes is the server's default limit on an event, with room for the ids that it adds.
	DefaultMaxBodyBytes      = 17 << 20
	DefaultKeyRefresh        = 5 * time.Minute
	DefaultRememberedConfigs = 100_000
)

// Options say whose callbacks to accept. Principal, URL, and one of Server and Keys are required.
type Options struct {
	// Server is Postrider's base URL, where it publishes its keys. It must be
	// HTTPS unless its host is loopback.
	Server string
	// Keys are whpk_ keys to trust for good, in place of the published ones.
	Keys []string
	// Principal is the caller who makes the push configs.
	Principal string
	// URL is the url of those configs, as Postrider sees it. Only its origin counts.
	URL string

	// Token, if set, must be each config's token.
	Token string
	// Authorization, if set, must be each config's scheme and credentials, as in "Bearer abc".
	Authorization string

	// MaxBodyBytes bounds a callback. In place of a larger one comes an event that is [Event.Omitted].
	MaxBodyBytes int64
	// KeyRefresh is how long fetched keys are used before they are fetched again,
	// and so how long a withdrawn key is still trusted. If the server cannot be
	// reached then, the keys serve for at most another hour.
	KeyRefresh time.Duration
	// RememberedConfigs is how many push configs' repeats are recognised. The
	// one that has been quiet for longest is forgotten first.
	RememberedConfigs int
	// Client fetches the keys. Redirects are not followed.
	Client *http.Client
	// OnError is told why a request was not acknowledged. By default that is logged with slog.
	OnError func(*http.Request, error)
}

func (o *Options) fillIn() error {
	switch {
	case o.Principal == "":
		return errors.New("give the principal that makes the push configs; GET /api/v1/me tells it")
	case (o.Server == "") == (len(o.Keys) == 0):
		return errors.New("give either the server's URL or its keys")
	case o.MaxBodyBytes < 0 || o.KeyRefresh < 0 || o.RememberedConfigs < 0:
		return errors.New("MaxBodyBytes, KeyRefresh and RememberedConfigs must not be negative")
	}
	o.MaxBodyBytes = cmp.Or(o.MaxBodyBytes, DefaultMaxBodyBytes)
	o.KeyRefresh = cmp.Or(o.KeyRefresh, DefaultKeyRefresh)
	o.RememberedConfigs = cmp.Or(o.RememberedConfigs, DefaultRememberedConfigs)
	client := *cmp.Or(o.Client, http.DefaultClient)
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	o.Client = &client
	if o.OnError == nil {
		o.OnError = func(r *http.Request, err error) {
			slog.WarnContext(r.Context(), "callback not acknowledged", "error", err)
		}
	}
	return nil
}
