package receiver_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postrider/postrider/crypto"
	"github.com/postrider/postrider/receiver"
)

func TestOnlyGenuineCallbacksAreHandled(t *testing.T) {
	onStage(t, receiver.Options{Token: "token", Authorization: "Bearer abc", MaxBodyBytes: 100}, func(s *stage) {
		genuine := func(id, body string) *http.Request {
			request := s.request(id, body)
			request.Header.Set("X-A2A-Notification-Token", "token")
			request.Header.Set("Authorization", "Bearer abc")
			return request
		}
		signed := func(principal, origin, body string) string {
			return s.signer.Sign(crypto.EndpointID(principal, origin), "a_1", time.Now(), []byte(body))
		}
		for _, changed := range [][2]string{
			{"X-A2A-Notification-Token", ""}, {"X-A2A-Notification-Token", "tokens"}, {"Authorization", "Bearer abd"},
			{"webhook-id", "a_2"}, {"webhook-timestamp", "soon"}, {"webhook-signature", ""},
			{"webhook-signature", signed("bob", origin, working)},
			{"webhook-signature", signed(principal, origin+":8443", working)},
			{"webhook-signature", signed(principal, origin, working+" ")},
			{"webhook-signature", strings.Repeat(signed(principal, origin, working)+" ", 50)},
		} {
			request := genuine("a_1", working)
			request.Header.Set(changed[0], changed[1])
			s.want(401, changed[0], request)
		}
		old := genuine("a_1", working)
		time.Sleep(6 * time.Minute)
		s.want(401, "an old callback", old)
		s.want(413, "a large body", genuine("a_1", fmt.Sprintf("%101s", working)))
		s.want(400, "no event", genuine("a_1", "{}"))
		s.want(400, "no number", genuine("a", working))
		s.wantHandled("")
		s.want(204, "a body at the limit", genuine("a_1", fmt.Sprintf("%100s", working)))
		s.wantHandled("a_1")
	})
}

func TestRepeatsAreDroppedOnlyOnceHandled(t *testing.T) {
	onStage(t, receiver.Options{}, func(s *stage) {
		s.work = func(receiver.Event) error { return errors.New("the disk is full") }
		s.send(500, "a_1")
		s.work = func(receiver.Event) error { panic("a bug") }
		func() {
			defer func() { _ = recover() }() // As net/http does, which then drops the connection.
			s.send(0, "a_1")
		}()
		s.work = nil
		s.send(204, "a_1", "a_1", "a_2", "a_10", "a_2", "b_2", "ping_0", "ping_0")
		s.wantHandled("a_1 a_2 a_10 b_2 ping_0")
	})
}

func TestADuplicateWaitsForItsTwin(t *testing.T) {
	onStage(t, receiver.Options{RememberedConfigs: 1}, func(s *stage) {
		outcomes := make(chan error)
		s.work = func(event receiver.Event) error {
			if event.ID != "a_1" {
				return nil
			}
			return <-outcomes
		}
		var requests sync.WaitGroup
		requests.Go(func() { s.send(500, "a_1") })
		synctest.Wait()
		s.send(204, "b_1", "c_1") // These neither wait for a, nor push it out of memory.
		requests.Go(func() { s.send(204, "a_1") })
		requests.Go(func() { s.send(204, "a_1") })
		ctx, cancel := context.WithTimeout(s.Context(), time.Second)
		defer cancel()
		s.want(500, "a duplicate whose sender gave up", s.request("a_1", working).WithContext(ctx))
		outcomes <- errors.New("the first fails")
		close(outcomes)
		requests.Wait()
		s.wantHandled("b_1 c_1 a_1")
	})
}

func TestTheLongestQuietConfigIsForgotten(t *testing.T) {
	onStage(t, receiver.Options{RememberedConfigs: 2}, func(s *stage) {
		s.send(204, "a_1", "b_1", "a_2", "c_1", "a_2", "b_1")
		s.wantHandled("a_1 b_1 a_2 c_1 b_1")
	})
}

func TestANewKeyIsFetchedButNotForEveryForgery(t *testing.T) {
	onStage(t, receiver.Options{}, func(s *stage) {
		s.send(204, "a_1")
		s.signer = newSigner(s.T)
		for range 25 {
			time.Sleep(100 * time.Millisecond)
			s.send(401, "a_2")
		}
		if s.fetches != 3 {
			s.Errorf("%d fetches in 2.5 s, want 3", s.fetches)
		}
		s.publish(s.signer, false)
		time.Sleep(time.Second)
		s.send(204, "a_2")
	})
}

func TestAWithdrawnKeyStopsBeingTrusted(t *testing.T) {
	for _, successor := range []*crypto.Signer{newSigner(t), nil} {
		onStage(t, receiver.Options{}, func(s *stage) {
			s.send(204, "a_1")
			s.publish(successor, false)
			time.Sleep(receiver.DefaultKeyRefresh)
			s.send(401, "a_2")
		})
	}
}

func TestKeysOutlastAnOutageByAnHour(t *testing.T) {
	onStage(t, receiver.Options{}, func(s *stage) {
		s.publish(s.signer, true)
		s.send(503, "a_1")
		s.publish(s.signer, false)
		time.Sleep(time.Second)
		s.send(204, "a_1")

		s.publish(s.signer, true)
		time.Sleep(receiver.DefaultKeyRefresh)
		s.send(204, "a_2")
		time.Sleep(59 * time.Minute)
		began := time.Now()
		if s.send(204, "a_3"); time.Since(began) != 0 {
			s.Error("a callback waited for a server that is known to be down")
		}
		time.Sleep(time.Minute)
		s.send(503, "a_4")
	})
}

func TestEventsAreTyped(t *testing.T) {
	const omitted = `"metadata":{"postrider":{"omitted":true}}`
	for _, c := range []struct{ id, body, want string }{
		{"a_7", working, `7 "t" TASK_STATE_WORKING ping=false omitted=false`},
		{"a_3", `{"artifactUpdate":{"taskId":"t"}}`, `3 "t"  ping=false omitted=false`},
		{"a_0", `{"message":{"metadata":{"postrider":{"ping":true}}}}`, `0 ""  ping=true omitted=false`},
		{"a_4", `{"statusUpdate":{"taskId":"t","status":{"state":"TASK_STATE_FAILED"},` + omitted + `}}`, `4 "t" TASK_STATE_FAILED ping=false omitted=true`},
		{"a_2", `{"kind":"task","id":"t","status":{"state":"input-required"}}`, `2 "t" TASK_STATE_INPUT_REQUIRED ping=false omitted=false`},
		{"a_2", `{"kind":"task","id":"t","status":{"state":"working"},` + omitted + `}`, `2 "t" TASK_STATE_WORKING ping=false omitted=true`},
	} {
		onStage(t, receiver.Options{}, func(s *stage) {
			request := s.request(c.id, c.body)
			request.Header.Set("Postrider-Sequence", "99") // It is not signed, so it must not count.
			s.want(204, c.body, request)
			event, state := s.events[0], ""
			if status := event.Status(); status != nil {
				state = string(status.State)
			}
			got := fmt.Sprintf("%d %q %s ping=%t omitted=%t", event.Number, event.TaskID(), state, event.Ping, event.Omitted)
			if got != c.want || string(event.Body) != c.body {
				s.Errorf("%s: got %s, want %s", event.Body, got, c.want)
			}
		})
	}
}

func TestBadOptionsAreExplained(t *testing.T) {
	for want, options := range map[string]receiver.Options{
		"principal":       {Server: origin, URL: origin},
		"either":          {Principal: principal, URL: origin},
		"own URL":         {Principal: principal, Server: origin, URL: "/hook"},
		"with https://":   {Principal: principal, Server: "http://postrider.example.com", URL: origin},
		"keys must be":    {Principal: principal, Keys: []string{"whsec_abc"}, URL: origin},
		"not be negative": {Principal: principal, Server: origin, URL: origin, KeyRefresh: -1},
	} {
		_, err := receiver.New(options, func(context.Context, receiver.Event) error { return nil })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestNoDatabaseCodeIsImported(t *testing.T) {
	imports, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if found := regexp.MustCompile(`.*(jackc|riverqueue|postgres).*`).FindAll(imports, -1); err != nil || found != nil {
		t.Errorf("imports %q, %v", found, err)
	}
}
