package receiver_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postrider/postrider/crypto"
	"github.com/postrider/postrider/receiver"
)

const (
	principal = "alice"
	origin    = "https://hooks.example.com"
	working   = `{"statusUpdate":{"taskId":"t","status":{"state":"TASK_STATE_WORKING"}}}`
)

// stage is a handler on a fake clock, with a key server that needs no network.
type stage struct {
	*testing.T
	handler *receiver.Handler
	signer  *crypto.Signer
	// work, if set, decides the outcome of each event.
	work func(receiver.Event) error

	mu        sync.Mutex
	published *crypto.Signer
	down      bool
	fetches   int
	events    []receiver.Event
}

func onStage(t *testing.T, options receiver.Options, test func(*stage)) {
	synctest.Test(t, func(t *testing.T) {
		s := &stage{T: t, signer: newSigner(t)}
		s.published = s.signer
		options.Server, options.Principal, options.URL = "https://postrider.example.com/", principal, "HTTPS://Hooks.example.com:443/a"
		options.Client = &http.Client{Transport: s}
		options.OnError = func(_ *http.Request, err error) { t.Log(err) }
		var err error
		if s.handler, err = receiver.New(options, s.handle); err != nil {
			t.Fatal(err)
		}
		test(s)
		time.Sleep(time.Minute) // Lets any fetch end.
	})
}

func newSigner(t *testing.T) *crypto.Signer {
	seed, err := crypto.ParseSeed(crypto.GenerateHex())
	if err != nil {
		t.Fatal(err)
	}
	return crypto.NewSigner(seed)
}

func (s *stage) RoundTrip(request *http.Request) (*http.Response, error) {
	s.mu.Lock()
	s.fetches++
	down, keys := s.down, s.published.PublicKeys()
	s.mu.Unlock()
	if down || request.URL.Path != "/.well-known/webhook-keys.json" {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	answer := httptest.NewRecorder()
	_, _ = fmt.Fprintf(answer, `{"keys":%q}`, keys)
	return answer.Result(), nil
}

func (s *stage) publish(signer *crypto.Signer, down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.published, s.down = signer, down
}

func (s *stage) handle(_ context.Context, event receiver.Event) error {
	if s.work != nil {
		if err := s.work(event); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(s.events, event)
	return nil
}

func (s *stage) request(id, body string) *http.Request {
	now := time.Now()
	request := httptest.NewRequest(http.MethodPost, "/a", strings.NewReader(body))
	request.Header.Set("webhook-id", id)
	request.Header.Set("webhook-timestamp", strconv.FormatInt(now.Unix(), 10))
	request.Header.Set("webhook-signature", s.signer.Sign(crypto.EndpointID(principal, origin), id, now, []byte(body)))
	return request
}

func (s *stage) want(status int, what string, request *http.Request) {
	s.Helper()
	answer := httptest.NewRecorder()
	if s.handler.ServeHTTP(answer, request); answer.Code != status {
		s.Errorf("%s: answered %d, want %d", what, answer.Code, status)
	}
}

func (s *stage) send(status int, ids ...string) {
	s.Helper()
	for _, id := range ids {
		s.want(status, id, s.request(id, working))
	}
}

func (s *stage) wantHandled(want string) {
	s.Helper()
	var ids []string
	for _, event := range s.events {
		ids = append(ids, event.ID)
	}
	if got := strings.Join(ids, " "); got != want {
		s.Errorf("handled %q, want %q", got, want)
	}
}
