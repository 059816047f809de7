package receiver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/postrider/postrider/callbacks/destination"
	"github.com/postrider/postrider/crypto"
)

const (
	keysPath     = "/.well-known/webhook-keys.json"
	maxKeysBytes = 64 << 10
	fetchTimeout = 5 * time.Second
	// fetchPause keeps forged callbacks from becoming a flood of fetches.
	fetchPause = time.Second
	// outageGrace lets callbacks through while workers run and the api is down.
	outageGrace = time.Hour
	// maxSignatureBytes is room for 40 keys. It bounds the work that one request can cause.
	maxSignatureBytes = 4 << 10
)

var (
	errNoKeys  = errors.New("cannot get the server's signing keys")
	errHeaders = errors.New("the webhook-id, webhook-timestamp or webhook-signature is missing or malformed")
	errTime    = errors.New("the webhook-timestamp is more than 5 minutes from this machine's clock")
)

// keys verifies signatures with the keys that the server publishes, or with fixed ones.
type keys struct {
	endpoint string
	// unknown is the error for a signature that no trusted key made.
	unknown error
	fixed   *standardwebhooks.WebhookAsymmetric

	url     string
	client  *http.Client
	refresh time.Duration

	mu sync.Mutex
	// published is nil if the server has no keys.
	published          *standardwebhooks.WebhookAsymmetric
	fetchedAt, triedAt time.Time
	failure            error
	// fetching is closed when the fetch under way ends, and nil if there is none.
	fetching chan struct{}
}

func newKeys(o Options) (*keys, error) {
	origin, err := destination.Origin(o.URL)
	if err != nil {
		return nil, fmt.Errorf("the receiver's own URL: %w", err)
	}
	k := &keys{
		endpoint: crypto.EndpointID(o.Principal, origin), client: o.Client, refresh: o.KeyRefresh,
		unknown: fmt.Errorf("the signature is not the server's for principal %q at %s", o.Principal, origin),
	}
	if len(o.Keys) > 0 {
		if k.fixed, err = standardwebhooks.NewWebhookAsymmetric(k.endpoint, o.Keys); err != nil {
			return nil, fmt.Errorf("the keys must be as in %s: %w", keysPath, err)
		}
		return k, nil
	}
	// Whoever can change the keys on their way can forge callbacks.
	server, err := url.Parse(o.Server)
	if err != nil || server.Hostname() == "" || server.Scheme != "https" && (server.Scheme != "http" || !isLoopback(server.Hostname())) {
		return nil, errors.New("the server's URL must start with https://, or with http:// for a loopback host")
	}
	k.url = server.JoinPath(keysPath).String()
	return k, nil
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// verify checks the signature and the time. Its errors repeat nothing of the request.
func (k *keys) verify(ctx context.Context, header http.Header, body []byte) error {
	if size := len(header.Get(standardwebhooks.HeaderWebhookSignature)); size == 0 || size > maxSignatureBytes {
		return errHeaders
	}
	if k.fixed != nil {
		return k.check(k.fixed, header, body)
	}
	known, err := k.current(ctx, false)
	if err != nil {
		return err
	}
	if err := k.check(known, header, body); !errors.Is(err, k.unknown) {
		return err
	}
	// The server may have a new key.
	fresh, err := k.current(ctx, true)
	if err != nil {
		return err
	}
	if fresh == known {
		return k.unknown
	}
	return k.check(fresh, header, body)
}

func (k *keys) check(verifier *standardwebhooks.WebhookAsymmetric, header http.Header, body []byte) error {
	if verifier == nil {
		return k.unknown
	}
	switch err := verifier.Verify(body, header); {
	case err == nil:
		return nil
	case errors.Is(err, standardwebhooks.ErrNoMatchingSignature):
		return k.unknown
	case errors.Is(err, standardwebhooks.ErrMessageTooOld), errors.Is(err, standardwebhooks.ErrMessageTooNew):
		return errTime
	}
	return errHeaders
}

// current returns the published keys, fetched anew if they are old or in doubt
// and the pause is over. All requests share one fetch.
func (k *keys) current(ctx context.Context, inDoubt bool) (*standardwebhooks.WebhookAsymmetric, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !inDoubt && time.Since(k.fetchedAt) < k.refresh {
		return k.published, nil
	}
	if k.fetching == nil && time.Since(k.triedAt) >= min(fetchPause, k.refresh) {
		k.fetching = make(chan struct{})
		go k.update(context.WithoutCancel(ctx))
	}
	// During an outage, callbacks do not wait for each fetch to fail.
	usable := func() bool { return !inDoubt && time.Since(k.fetchedAt)-outageGrace < k.refresh }
	if done := k.fetching; done != nil && (k.failure == nil || !usable()) {
		k.mu.Unlock()
		<-done // It takes at most fetchTimeout.
		k.mu.Lock()
	}
	if k.failure != nil && !usable() {
		return nil, fmt.Errorf("%w: %w", errNoKeys, k.failure)
	}
	return k.published, nil
}

// update replaces the keys, so that a withdrawn one is no longer trusted.
func (k *keys) update(ctx context.Context) {
	published, err := k.fetch(ctx)
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.triedAt, k.failure = time.Now(), err; err == nil {
		k.fetchedAt, k.published = k.triedAt, published
	}
	close(k.fetching)
	k.fetching = nil
}

func (k *keys) fetch(ctx context.Context) (*standardwebhooks.WebhookAsymmetric, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, k.url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Cache-Control", "no-cache")
	response, err := k.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %d", keysPath, response.StatusCode)
	}
	var document struct {
		Keys []string `json:"keys"`
	}
	if err := json.UnmarshalRead(io.LimitReader(response.Body, maxKeysBytes), &document); err != nil {
		return nil, fmt.Errorf("read %s: %w", keysPath, err)
	}
	if len(document.Keys) == 0 {
		return nil, nil
	}
	return standardwebhooks.NewWebhookAsymmetric(k.endpoint, document.Keys)
}
