package tests

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/postrider/postrider/tests/rig"
)

// hookID needs escaping in a path.
const hookID = "my hook/1"

func deliveryPath(taskID string) string {
	return "/api/v1/tasks/" + taskID + "/deliveries/" + url.PathEscape(hookID)
}

func startWithHook(api *rig.Client, config rig.Object) string {
	return api.Send(rig.Send{Push: rig.With(config, rig.Object{"id": hookID})}).Get("id").String()
}

// answerTo returns the body of a request that must succeed.
func answerTo(t *testing.T, api *rig.Client, method, path, body string) gjson.Result {
	t.Helper()
	reply := api.Do(method, path, body)
	if reply.Status != http.StatusOK {
		t.Fatalf("%s %s: %s", method, path, reply)
	}
	return gjson.Parse(reply.Body)
}

func wantPlainError(t *testing.T, reply rig.Reply, status int, word string) {
	t.Helper()
	if reply.Status != status || !strings.Contains(reply.Get("detail").String(), word) || reply.Get("request_id").String() == "" {
		t.Errorf("want %d naming %q, got %s", status, word, reply)
	}
}

// awaitDelivery waits until a config is as want says, as in `["dead",2,2]`: state, cursor and lag.
func awaitDelivery(t *testing.T, api *rig.Client, taskID, want string) (delivery gjson.Result) {
	t.Helper()
	rig.Eventually(t, "the delivery is "+want, func() bool {
		delivery = answerTo(t, api, http.MethodGet, deliveryPath(taskID), "")
		return delivery.Get("[state,cursor,lag]").Raw == want
	})
	return delivery
}

// inPagesOfTwo follows a list to its end. path ends in ? or &.
func inPagesOfTwo(t *testing.T, api *rig.Client, path, list, fields string) (items []string) {
	t.Helper()
	for token := ""; ; {
		page := answerTo(t, api, http.MethodGet, path+"page_size=2&page_token="+token, "")
		if !page.Get(list).IsArray() || page.Get(list+".#").Int() > 2 || len(items) > 100 {
			t.Fatalf("after %v came the page %s", items, page.Raw)
		}
		for _, item := range page.Get(list).Array() {
			items = append(items, item.Get(fields).Raw)
		}
		if token = page.Get("next_page_token").String(); token == "" {
			return items
		}
	}
}

func TestADeliveryShowsItsStateAndAttempts(t *testing.T) {
	t.Parallel()
	cluster, api, receiver := startPair(t)
	receiver.Answer(func(w http.ResponseWriter, _ *http.Request, callback rig.Callback) {
		if callback.Sequence == 3 {
			w.Header().Set("Retry-After", "600")
			http.Error(w, "an inside page", http.StatusServiceUnavailable)
		}
	})
	id := startWithHook(api.Client, receiver.ConfigWith("private-token", "private-credentials"))

	stuck := awaitDelivery(t, api.Client, id, `["retrying",2,2]`)
	wantEqual(t, "the delivery", stuck.Get("[task_id,config_id,endpoint_id,url,failures,cause]").Raw,
		fmt.Sprintf(`[%q,%q,%q,%q,1,"HTTP 503"]`, id, hookID, rig.EndpointID(cluster.Principal, receiver.URL), receiver.URL+"/hook"))
	wantEqual(t, "the first webhook id", receiver.Of(id)[0].ID, stuck.Get("webhook_id_prefix").String()+"_1")
	if wait := stuck.Get("next_attempt_at").Time().Sub(stuck.Get("failing_since").Time()); wait < 10*time.Minute || wait > 11*time.Minute {
		t.Errorf("the next attempt is %v after the failure, want what Retry-After asked for", wait)
	}
	for _, path := range []string{"/api/v1/tasks/" + id + "/deliveries", "/api/v1/deliveries", "/api/v1/deliveries?state=retrying"} {
		wantEqual(t, path, answerTo(t, api.Client, http.MethodGet, path, "").Get("deliveries").Raw, "["+stuck.Raw+"]")
	}
	attempts := answerTo(t, api.Client, http.MethodGet, deliveryPath(id)+"/attempts", "")
	wantEqual(t, "an attempt's fields", attempts.Get("attempts.0.@keys").Raw, `["at","config_id","event","attempt","outcome","status","duration_ms"]`)
	wantEqual(t, "it has a duration", attempts.Get("attempts.0.duration_ms").Float() > 0, true)
	wantEqual(t, "stored replies", cluster.Count("attempts WHERE reply LIKE 'an inside page%'"), 1)
	if shown := stuck.Raw + attempts.Raw; strings.Contains(shown, "inside") || strings.Contains(shown, "private") {
		t.Errorf("a reply body or a secret is shown: %s", shown)
	}

	receiver.Answer(nil)
	answerTo(t, api.Client, http.MethodPost, deliveryPath(id)+"/resume", "")
	done := awaitDelivery(t, api.Client, id, `["active",4,0]`)
	wantEqual(t, "trouble left", done.Get("[failures,failing_since,next_attempt_at,cause]").Raw, "[0,null,null]")
	wantEqual(t, "attempts", strings.Join(inPagesOfTwo(t, api.Client, deliveryPath(id)+"/attempts?", "attempts", "[event,outcome,status]"), ""),
		`[4,"delivered",200][3,"delivered",200][3,"failed",503][2,"delivered",200][1,"delivered",200]`)
	wantEqual(t, "troubled", answerTo(t, api.Client, http.MethodGet, "/api/v1/deliveries", "").Get("deliveries").Raw, "[]")
}

func TestDeadLettersAreListedUntilTheyAreReplayed(t *testing.T) {
	t.Parallel()
	_, api, receiver := startPair(t)
	receiver.Answer(func(w http.ResponseWriter, _ *http.Request, callback rig.Callback) {
		if callback.Kind == "artifact" {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
	})
	var id, want string
	var before gjson.Result
	for range 5 {
		id = startWithHook(api.Client, receiver.Config())
		before = awaitDelivery(t, api.Client, id, `["active",4,0]`)
		want = fmt.Sprintf("[%q,%q,3,%d]", id, hookID, len(receiver.Of(id)[2].Body)) + want
	}
	letters := func() []string {
		return inPagesOfTwo(t, api.Client, "/api/v1/dead-letters?", "dead_letters", "[task_id,config_id,event,bytes]")
	}
	wantEqual(t, "dead letters", strings.Join(letters(), ""), want)

	receiver.Answer(nil)
	prefix := answerTo(t, api.Client, http.MethodPost, deliveryPath(id)+"/replay", `{"from":3}`).Get("webhook_id_prefix").String()
	wantEqual(t, "the prefix is new", prefix != before.Get("webhook_id_prefix").String(), true)
	callbacks := receiver.Await(id, 7)
	wantEqual(t, "the ids replayed", callbacks[5].ID+" "+callbacks[6].ID, prefix+"_3 "+prefix+"_4")
	wantEqual(t, "the event that was too large", callbacks[5].Body, callbacks[2].Body)
	wantEqual(t, "dead letters left", len(letters()), 4)

	awaitDelivery(t, api.Client, id, `["active",4,0]`)
	answerTo(t, api.Client, http.MethodPost, deliveryPath(id)+"/replay", "")
	wantEqual(t, "a replay of everything", attemptsOf(receiver.Await(id, 11)[7:]), "1.1 2.1 3.1 4.1 ")
}

func TestAReplayFencesTheAttemptUnderWay(t *testing.T) {
	t.Parallel()
	cluster, api, receiver := startPair(t, "--callback-timeout=10m")
	release := receiver.Hold(func(c rig.Callback) bool { return c.Sequence == 2 })
	id := startWithHook(api.Client, receiver.Config())
	receiver.Await(id, 2)

	answerTo(t, api.Client, http.MethodPost, deliveryPath(id)+"/replay", `{"from":4}`)
	awaitDelivery(t, api.Client, id, `["active",4,0]`)
	release()
	outlastARetry(cluster, api.Client)
	wantEqual(t, "event.attempt", attemptsOf(receiver.Of(id)), "1.1 2.1 4.1 ")
}

func TestDeadConfigsAreResumedAloneOrByEndpoint(t *testing.T) {
	t.Parallel()
	cluster, api, receiver := startPair(t, "--callback-give-up=1ms")
	other := cluster.NewReceiver()
	other.Answer(rig.Status(http.StatusForbidden))
	receiver.Answer(func(w http.ResponseWriter, _ *http.Request, callback rig.Callback) {
		if callback.Path == "/gone" {
			w.WriteHeader(http.StatusGone)
		} else if callback.Sequence == 2 {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	gone, elsewhere := startWithHook(api.Client, rig.Object{"url": receiver.URL + "/gone"}), startWithHook(api.Client, other.Config())
	ids := make([]string, 5)
	for i := range ids {
		ids[i] = startWithHook(api.Client, receiver.Config())
	}
	for _, id := range ids {
		awaitDelivery(t, api.Client, id, `["dead",1,3]`)
	}
	awaitDelivery(t, api.Client, gone, `["disabled",0,4]`)
	awaitDelivery(t, api.Client, elsewhere, `["dead",0,4]`)
	endpoint := rig.EndpointID(cluster.Principal, receiver.URL)
	for query, want := range map[string]int{"": 7, "state=dead&": 6, "state=disabled&": 1, "state=parked&": 0, "state=dead&endpoint_id=" + endpoint + "&": 5} {
		listed := inPagesOfTwo(t, api.Client, "/api/v1/deliveries?"+query, "deliveries", "task_id")
		wantEqual(t, "listed for "+query, len(listed), want)
		wantEqual(t, "distinct for "+query, len(slices.Compact(slices.Sorted(slices.Values(listed)))), want)
	}

	receiver.Answer(nil)
	other.Answer(nil)
	answerTo(t, api.Client, http.MethodPost, deliveryPath(ids[0])+"/resume", "")
	awaitDelivery(t, api.Client, ids[0], `["active",4,0]`)
	wantEqual(t, "the endpoint", answerTo(t, api.Client, http.MethodPost, "/api/v1/endpoints/"+endpoint+"/resume", "").Raw, `{"resumed":4}`)
	wantDelivered(t, receiver, 2, ids...)
	awaitDelivery(t, api.Client, elsewhere, `["dead",0,4]`)
	awaitDelivery(t, api.Client, gone, `["disabled",0,4]`)

	answerTo(t, api.Client, http.MethodPost, deliveryPath(gone)+"/resume", "")
	wantDelivered(t, receiver, 1, gone)
}

func TestResumingAnEndpointClosesItsBreaker(t *testing.T) {
	t.Parallel()
	cluster, api, receiver := startPair(t)
	receiver.Answer(rig.Status(http.StatusBadGateway))
	ids := startTasks(api, receiver, 30)
	awaitParked(t, cluster, 29)
	cluster.Exec("UPDATE breakers SET probe_at = now() + '1 h'") // so no probe can be what delivers
	awaitParked(t, cluster, 30)
	parked := answerTo(t, api.Client, http.MethodGet, "/api/v1/deliveries?state=parked", "")
	wantEqual(t, "listed", parked.Get(`deliveries.#(state=="parked")#|#`).Int(), 30)
	wantEqual(t, "the cause", parked.Get("deliveries.0.cause").String(), "HTTP 502")
	wantEqual(t, "the next attempt is the probe", time.Until(parked.Get("deliveries.0.next_attempt_at").Time()) > 30*time.Minute, true)

	resume := "/api/v1/endpoints/" + rig.EndpointID(cluster.Principal, receiver.URL) + "/resume"
	wantEqual(t, "another principal's try", answerTo(t, cluster.StartAPIAs("service:bob").Client, http.MethodPost, resume, "").Raw, `{"resumed":0}`)
	wantEqual(t, "breakers after it", cluster.Count("breakers"), 1)

	receiver.Answer(nil)
	wantEqual(t, "the owner's", answerTo(t, api.Client, http.MethodPost, resume, "").Raw, `{"resumed":30}`)
	wantDelivered(t, receiver, 10, ids...)
}

func TestReplacedCredentialsKeepTheCursorAndTheIDs(t *testing.T) {
	t.Parallel()
	cluster, api, receiver := startPair(t)
	receiver.Answer(func(w http.ResponseWriter, _ *http.Request, callback rig.Callback) {
		if callback.Sequence > 2 && callback.Header.Get("Authorization") == "Bearer expired" {
			w.Header().Set("Retry-After", "600")
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	id := startWithHook(api.Client, receiver.ConfigWith("kept", "expired"))
	awaitDelivery(t, api.Client, id, `["retrying",2,2]`)
	lastSecrets := func() string {
		awaitDelivery(t, api.Client, id, `["active",4,0]`)
		callbacks := receiver.Of(id)
		header := callbacks[len(callbacks)-1].Header
		return header.Get("A2A-Notification-Token") + "|" + header.Get("Authorization")
	}

	reply := answerTo(t, api.Client, http.MethodPost, deliveryPath(id)+"/credentials", `{"authentication":{"scheme":"ApiKey","credentials":"renewed"}}`)
	wantEqual(t, "secrets sent", lastSecrets(), "kept|ApiKey renewed")
	wantEqual(t, "repeats", receiver.AwaitLog(id, rig.EchoLog), 1)
	wantEqual(t, "the credential is in the reply or the log", strings.Contains(reply.Raw+cluster.Logs(), "renewed"), false)
	wantEqual(t, "rows that hold it unsealed", cluster.Count("push_configs WHERE position('renewed' IN sealed) > 0"), 0)

	for _, step := range [][2]string{{`{"token":""}`, "|ApiKey renewed"}, {`{"token":"new","authentication":{}}`, "new|"}} {
		answerTo(t, api.Client, http.MethodPost, deliveryPath(id)+"/credentials", step[0])
		answerTo(t, api.Client, http.MethodPost, deliveryPath(id)+"/replay", `{"from":4}`)
		wantEqual(t, "secrets after "+step[0], lastSecrets(), step[1])
	}
}
