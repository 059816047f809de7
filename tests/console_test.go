package tests

import (
	"crypto/rand"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

var (
	consoleAddress  = regexp.MustCompile(`admin=(http://\S+)`)
	consoleTaskLink = regexp.MustCompile(`href="/console/tasks/([0-9a-f-]{36})"`)
	consoleNextLink = regexp.MustCompile(`rel="next" href="(?:/console/)?([^"]+)"`)
)

// testConsole is a console, with a client that has logged in. Paths follow /console/.
type testConsole struct {
	t          *testing.T
	url, token string
	client     *http.Client
}

// startConsole starts a further api, which serves the console.
func startConsole(t *testing.T, cluster *rig.Cluster) testConsole {
	t.Helper()
	token := rand.Text() + rand.Text()
	api := cluster.StartAPI("--admin-bind=127.0.0.1:0", "--console-token-file="+rig.WriteFile(t, token))
	jar, err := cookiejar.New(nil)
	rig.Check(t, err)
	c := testConsole{t, consoleAddress.FindStringSubmatch(api.Log())[1] + "/console/", token, &http.Client{Jar: jar}}
	c.post("login", "token", token)
	return c
}

func (c testConsole) do(method, path string, header http.Header, fields ...string) (status int, page string) {
	c.t.Helper()
	form := url.Values{}
	for pair := range slices.Chunk(fields, 2) {
		form.Set(pair[0], pair[1])
	}
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(form.Encode()))
	rig.Check(c.t, err)
	if header != nil {
		request.Header = header
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := c.client.Do(request)
	rig.Check(c.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	rig.Check(c.t, err)
	return response.StatusCode, string(body)
}

func (c testConsole) want(status int, method, path string, fields ...string) string {
	c.t.Helper()
	got, page := c.do(method, path, nil, fields...)
	if got != status {
		c.t.Fatalf("%s %s: HTTP %d, want %d: %s", method, path, got, status, page)
	}
	return page
}

func (c testConsole) get(path string) string {
	c.t.Helper()
	return c.want(http.StatusOK, http.MethodGet, path)
}

func (c testConsole) post(path string, fields ...string) string {
	c.t.Helper()
	return c.want(http.StatusOK, http.MethodPost, path, fields...)
}

func (c testConsole) await(path, text string) {
	c.t.Helper()
	rig.Eventually(c.t, path+" shows "+text, func() bool { return strings.Contains(c.get(path), text) })
}

// listed returns the keys of the tasks that a list links to, over all its pages.
func (c testConsole) listed(path string) (keys []string) {
	c.t.Helper()
	for {
		page := c.get(path)
		for _, link := range consoleTaskLink.FindAllStringSubmatch(page, -1) {
			keys = append(keys, link[1])
		}
		next := consoleNextLink.FindStringSubmatch(page)
		if next == nil {
			return keys
		}
		path = html.UnescapeString(next[1])
	}
}

func (c testConsole) wantListed(path string, keys ...string) {
	c.t.Helper()
	wantEqual(c.t, path, fmt.Sprint(c.listed(path)), fmt.Sprint(keys))
}

func TestConsoleNeedsItsOwnTokenAndItsOwnForms(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	api, console := cluster.StartAPI(), startConsole(t, cluster)
	id := api.Start(rig.Send{})
	cancel := "tasks/" + id + "/cancel"

	stranger := console
	stranger.client = &http.Client{}
	stranger.want(http.StatusForbidden, http.MethodPost, "login", "token", cluster.Token)
	stranger.want(http.StatusForbidden, http.MethodPost, "login")
	stranger.want(http.StatusForbidden, http.MethodPost, cancel)
	address, err := url.Parse(console.url)
	rig.Check(t, err)
	session := console.client.Jar.Cookies(address)[0]
	for _, cookie := range []string{"", strings.Replace(session.String(), "=", "=9", 1), session.Name + "=" + console.token} {
		for _, path := range []string{"", "tasks", "tasks/" + id, "endpoints", "deliveries", "dead-letters", "approvals"} {
			status, _ := stranger.do(http.MethodGet, path, http.Header{"Cookie": {cookie}})
			wantEqual(t, "/"+path+" with the cookie "+cookie, status, http.StatusForbidden)
		}
	}

	for _, header := range []http.Header{{"Sec-Fetch-Site": {"cross-site"}}, {"Sec-Fetch-Site": {"same-site"}}, {"Origin": {api.URL()}}} {
		status, _ := console.do(http.MethodPost, cancel, header)
		wantEqual(t, fmt.Sprint("a form sent with ", header), status, http.StatusForbidden)
	}
	console.want(http.StatusNotFound, http.MethodGet, cancel)
	wantState(t, api.Task(id), rig.Submitted)

	if page := console.post(cancel, "back", api.URL()+"/console/tasks"); !strings.Contains(page, "<h1>Overview") {
		t.Errorf("a form led out of the console: %s", page)
	}
	wantState(t, api.Task(id), rig.Canceled)
	console.post("logout")
	console.want(http.StatusForbidden, http.MethodGet, "tasks")
	wantEqual(t, "the token is logged", strings.Contains(cluster.Logs(), console.token), false)

	for words, flags := range map[string][]string{
		"--admin-bind: required": {"--console-token-file=" + rig.WriteFile(t, console.token)},
		"fewer than 32":          {"--admin-bind=127.0.0.1:0", "--console-token-file=" + rig.WriteFile(t, "short")},
		"also a caller's token": {
			"--admin-bind=127.0.0.1:0", "--console-token-file=" + rig.WriteFile(t, console.token), "--native-bearer-token-file=" + rig.WriteFile(t, console.token),
		},
	} {
		if refused := cluster.Launch("api", flags...); refused.Wait() == 0 || !strings.Contains(refused.Log(), words) {
			t.Errorf("want a refusal with %q, got %s", words, refused.Log())
		}
	}
}

func TestConsoleSearchesEveryPrincipalsTasks(t *testing.T) {
	t.Parallel()
	cluster, alice, receiver := startPair(t)
	bob, console := cluster.StartAPIAs("service:bob"), startConsole(t, cluster)
	rig.Concurrently(120, 8, func(i int) { []*rig.API{alice, bob}[i%2].Send(rig.Send{}) })
	pushed := alice.Send(rig.Send{MessageID: "order 7", Push: receiver.Config()}).Get("id").String()
	bob.Send(rig.Send{MessageID: "order 7", TaskID: "chosen"})
	chosen := cluster.Strings("SELECT key::text FROM tasks WHERE id = 'chosen'")[0]

	const newest = "SELECT key::text FROM tasks WHERE $1 IN ('', principal) ORDER BY updated_at DESC, key DESC"
	console.wantListed("tasks", cluster.Strings(newest, "")...)
	console.wantListed("tasks?principal=service:alice&state=completed", cluster.Strings(newest, "service:alice")...)
	console.wantListed("tasks?principal=service:b")
	console.wantListed("tasks?state=failed")
	console.wantListed("tasks?id="+pushed, pushed)
	console.wantListed("tasks?id="+receiver.AwaitEnd(pushed)[2].ID, pushed)
	console.wantListed("tasks?id=chosen", chosen)
	console.wantListed("tasks?id=order+7", chosen, pushed)
	console.wantListed("tasks?id=order+7&principal=service:alice", pushed)
	console.wantListed("tasks?id=order+7&state=working")

	for _, path := range []string{"tasks?state=asleep", "tasks?id=%00", "tasks?page=x", "deliveries?principal=%ff", "tasks/" + pushed + "?after=-1"} {
		console.want(http.StatusBadRequest, http.MethodGet, path)
	}
	console.want(http.StatusNotFound, http.MethodGet, "tasks/chosen")
}

func TestConsolePausesAndResumesAnEndpoint(t *testing.T) {
	t.Parallel()
	cluster, api, receiver := startPair(t)
	console, neighbour := startConsole(t, cluster), cluster.NewReceiver()
	endpoint := []string{"principal", cluster.Principal, "url", receiver.URL + "/any"}
	console.post("endpoints/pause", endpoint...)
	ids := startTasks(api, receiver, 60)
	awaitParked(t, cluster, len(ids))

	// Its owner cannot end the pause.
	id := rig.EndpointID(cluster.Principal, receiver.URL)
	config := "/api/v1/tasks/" + ids[0] + "/deliveries/" + api.Configs(ids[0])[0].Get("id").String()
	for _, path := range []string{"/api/v1/endpoints/" + id + "/resume", config + "/resume"} {
		api.Do(http.MethodPost, path, "").Result()
		rig.Eventually(t, "all are parked again, or one was sent", func() bool {
			return cluster.Count("push_configs WHERE breaker IS NOT NULL") == len(ids) || len(receiver.All()) > 0
		})
		if cluster.Count("breakers WHERE paused") == 0 || len(receiver.All()) > 0 {
			t.Fatalf("%s got past the pause", path)
		}
	}
	wantDelivered(t, neighbour, 0, startTasks(api, neighbour, 1)...)
	wantEqual(t, "requests during the pause", len(receiver.All()), 0)
	console.await("endpoints", "240 events")
	slices.Sort(ids)
	console.wantListed("deliveries?state=parked", ids...)
	console.wantListed("deliveries?endpoint="+id, ids...)

	console.post("endpoints/resume", endpoint...)
	wantDelivered(t, receiver, 0, ids...)
	console.await("endpoints", "Every receiver is keeping up")
}

func TestConsoleReplaysAnEndpointAndADeadLetter(t *testing.T) {
	t.Parallel()
	cluster, api, receiver := startPair(t, consoleGivesUpSoon)
	console := startConsole(t, cluster)
	receiver.Answer(failWhere(rig.Callback.Ends))
	id := api.Start(rig.Send{Push: receiver.Config()})
	console.await("deliveries?state=dead", id)
	before := receiver.Of(id)

	receiver.Answer(refuseArtifacts)
	console.post("endpoints/replay", "principal", cluster.Principal, "url", receiver.URL)
	again := receiver.Await(id, len(before)+1)[len(before)]
	if again.Sequence != 1 || again.ID == before[0].ID {
		t.Errorf("after the replay came event %d as %s, want event 1 under a new id", again.Sequence, again.ID)
	}
	console.wantListed("tasks?id="+again.ID, id)
	console.await("tasks/"+id, "4 of 4 events")
	console.wantListed("dead-letters", id)

	receiver.Answer(nil)
	sent := len(receiver.Of(id))
	console.post("tasks/"+id+"/replay", "config", api.Configs(id)[0].Get("id").String(), "from", "3")
	wantEqual(t, "what is replayed", receiver.Await(id, sent+1)[sent].Kind, "artifact")
	console.wantListed("dead-letters")
}

func refuseArtifacts(w http.ResponseWriter, _ *http.Request, callback rig.Callback) {
	if callback.Kind == "artifact" {
		w.WriteHeader(http.StatusRequestEntityTooLarge)
	}
}

func TestConsoleMasksSecrets(t *testing.T) {
	t.Parallel()
	room := startRoom(t, "Plans")
	console, receiver, capability := startConsole(t, room.cluster), room.cluster.NewReceiver(), capabilityIn(room.link)
	receiver.Answer(func(w http.ResponseWriter, request *http.Request, _ rig.Callback) {
		http.Error(w, "refused "+capability+" "+request.Header.Get("Authorization"), http.StatusUnauthorized)
	})
	config := rig.With(receiver.ConfigWith("push-token-1234", "push-credentials-1234"), rig.Object{"url": receiver.URL + "/hook?key=query-key-1234&bare-key-1234=="})
	// Wherever a large event is cut, that is inside a capability.
	id := room.api.Start(rig.Send{Text: strings.Repeat(capability, 1000), Push: config})
	startRefunds(t, room.cluster).Start(rig.Send{Skill: "refund", Text: room.link})
	console.await("tasks/"+id, "refused rcap_")

	pages := []string{"approvals", "deliveries", "endpoints"}
	for _, key := range console.listed("tasks") {
		pages = append(pages, "tasks/"+key)
	}
	secret := regexp.MustCompile(`rcap_[A-Z2-7]+|(token|credentials|key)-1234`)
	for _, path := range pages {
		wantEqual(t, "the secret in "+path, secret.FindString(console.get(path)), "")
	}
	for _, path := range []string{"approvals", "tasks/" + id} {
		wantEqual(t, "a mask in "+path, strings.Contains(console.get(path), "rcap_[masked]"), true)
	}

	s := operatorShell(t, room.cluster)
	for _, command := range []string{"approvals", "deliveries list", "tasks get " + id} {
		wantEqual(t, "the secret in "+command, secret.FindString(s.json(0, strings.Fields(command)...).Raw), "")
	}
}

func TestConsoleShowsTheStartOfALargeApproval(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	startRefunds(t, cluster).Start(rig.Send{Skill: "refund", Text: strings.Repeat("é", 100_000) + "the end"})
	page := startConsole(t, cluster).get("approvals")
	if len(page) > 64<<10 || !strings.Contains(page, "Only the start of 195 KiB") {
		t.Errorf("the page has %d bytes: %.3000s", len(page), page)
	}
	operatorShell(t, cluster).want(0, "éthe end", "approvals", "--json")
}

func TestConsoleListsTheWorstOfManyEndpoints(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	console := startConsole(t, cluster)
	// The one that is dead comes last in every index.
	cluster.Exec(`INSERT INTO push_configs (task, acked, head, v03, state, id, principal, endpoint, prefix, url)
		SELECT gen_random_uuid(), 0, 4, false, CASE n WHEN 1600 THEN 'dead' ELSE 'disabled' END, 'c', 'p', n, '', 'https://127.0.0.1:' || n
		FROM generate_series(1000, 1600) n`)
	page := console.get("endpoints")
	wantEqual(t, "the first", regexp.MustCompile(`https://127.0.0.1:\d+`).FindString(page), "https://127.0.0.1:1600")
	wantEqual(t, "the rows", strings.Count(page, `class="lead"`), 500)
}
