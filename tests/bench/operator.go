package main

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/postrider/postrider/tests/rig"
)

// The trouble is not scaled, so that every list has a full page.
const (
	troubleOfEachKind = 1000
	downEndpoints     = 200
	urlsOfEndpoint    = 5 // With fewer failing, an endpoint that answers is not down.
	lookRounds        = 30
)

// look is one thing that an operator asks for, and a text that its answer must have.
type look struct{ name, target, shows string }

func measureOperator(r *run) {
	s := startStage(r, "api", "worker")
	s.newFiller().fillTo(max(originals*2, r.size(1_000_000)))
	old := s.cluster.Strings("SELECT id FROM tasks WHERE state = 3 ORDER BY key LIMIT 1")[0]
	s.makeTrouble()
	stuck := s.cluster.Strings("SELECT task::text FROM push_configs WHERE state = 'dead' LIMIT 1")[0]
	endpoint := s.cluster.Strings("SELECT endpoint FROM push_configs WHERE task = $1", stuck)[0]

	pages := []look{
		{"overview", "/console/", `id="attention"`},
		{"endpoints", "/console/endpoints", ">down<"},
		{"deliveries", "/console/deliveries", "Next page"},
		{"deliveries, dead", "/console/deliveries?state=dead", "Next page"},
		{"deliveries of an endpoint", "/console/deliveries?endpoint=" + endpoint, "Next page"},
		{"tasks", "/console/tasks", "Next page"},
		{"tasks, canceled", "/console/tasks?state=canceled", "badge \">canceled"},
		{"tasks, by id", "/console/tasks?id=" + old, "/console/tasks/" + old},
		{"an old task", "/console/tasks/" + old, "4 of 4 events"},
		{"a stuck task", "/console/tasks/" + stuck, ">dead<"},
		{"dead letters", "/console/dead-letters", "Next page"},
		{"approvals", "/console/approvals", "Next page"},
		{"metrics scrape", "/metrics", "postrider_database_up 1"},
	}
	commands := []look{
		{"tasks list", "tasks list", "There are more"},
		{"tasks list, canceled", "tasks list --state=canceled", "canceled"},
		{"tasks list, by id", "tasks list --id=" + old, old},
		{"tasks get", "tasks get " + old, "completed"},
		{"deliveries list", "deliveries list", "There are more"},
		{"deliveries list, dead", "deliveries list --state=dead", "There are more"},
		{"deliveries dead-letters", "deliveries dead-letters", "There are more"},
		{"approvals", "approvals", "There are more"},
		{"tokens list", "tokens list", "service:bob"},
	}
	s.cluster.IssueToken("service:bob", "action:read")
	get := s.openConsole()
	r.report("pages", "one client; %d times each, the first included", lookRounds)
	s.timeLooks(pages, get)

	program := rig.Binary(s, "postrider")
	r.report("commands", "from the start of the process to its end")
	s.timeLooks(commands, func(words string) string {
		output, err := exec.CommandContext(s.ctx, program, append(strings.Fields(words), "--postgres-url="+s.cluster.DatabaseURL)...).CombinedOutput()
		if err != nil {
			s.Fatalf("postrider %s: %v: %s", words, err, output)
		}
		return string(output)
	})
}

// makeTrouble sends real tasks to receivers that refuse them. Those that are down stay so.
func (s *stage) makeTrouble() {
	send := func(origins int, script rig.Script) {
		urls := make([]string, origins)
		for i := range urls {
			receiver := s.cluster.NewReceiver()
			receiver.Answer(script)
			urls[i] = receiver.URL
		}
		rig.Concurrently(troubleOfEachKind, clients, func(i int) {
			s.api.Start(rig.Send{Push: rig.Object{"url": fmt.Sprint(urls[i%origins], "/hook/", i/origins%urlsOfEndpoint)}})
		})
	}
	await := func(rows string, n int) {
		rig.Eventually(s, "there are enough "+rows, func() bool { return s.cluster.Count(rows) >= n })
	}
	// This repeats an index's predicate, so that waiting reads no finished config.
	const troubled = "push_configs WHERE (state <> 'active' OR attempts > 0 OR breaker IS NOT NULL)"

	s.worker.Terminate()
	impatient := s.cluster.StartWorker("--callback-give-up=1s")
	send(1, rig.Status(http.StatusServiceUnavailable))
	await(troubled+" AND state = 'dead'", troubleOfEachKind)
	impatient.Terminate()
	s.worker.Restart()

	send(1, rig.Status(http.StatusGone))
	await(troubled+" AND state = 'disabled'", troubleOfEachKind)
	send(1, func(w http.ResponseWriter, _ *http.Request, callback rig.Callback) {
		if callback.Kind == "artifact" {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
	})
	await("dead_letters", troubleOfEachKind)
	send(downEndpoints, rig.Status(http.StatusServiceUnavailable))
	await(troubled+" AND state = 'active'", troubleOfEachKind)
	await("breakers WHERE url = ''", 1)

	guarded := s.cluster.StartAPI("--actions=" + rig.WriteFile(s, `skills: [{id: refund, http: {url: "`+s.cluster.NewReceiver().URL+`"}, approval: true}]`))
	rig.Concurrently(troubleOfEachKind, clients, func(int) { guarded.Start(rig.Send{Skill: "refund", Text: randomText(messageBytes)}) })
	guarded.Terminate()
	s.report("trouble", "%d stuck configs at %d endpoints, %d dead letters, %d approvals", s.cluster.Count(troubled),
		s.cluster.Count("(SELECT DISTINCT endpoint FROM "+troubled+") e"), s.cluster.Count("dead_letters"), s.cluster.Count("tasks WHERE phase = 'unapproved'"))
}

// openConsole starts an api with an admin listener, logs in, and returns how to get a path of it.
func (s *stage) openConsole() (get func(path string) string) {
	token := rand.Text() + rand.Text()
	api := s.cluster.StartAPI("--admin-bind=127.0.0.1:0", "--console-token-file="+rig.WriteFile(s, token))
	admin := regexp.MustCompile(`admin=(http://\S+)`).FindStringSubmatch(api.Log())[1]
	jar, err := cookiejar.New(nil)
	rig.Check(s, err)
	client := &http.Client{Jar: jar}
	fetch := func(method, path, form string) string {
		request, err := http.NewRequestWithContext(s.ctx, method, admin+path, strings.NewReader(form))
		rig.Check(s, err)
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		response, err := client.Do(request)
		rig.Check(s, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		rig.Check(s, err)
		if response.StatusCode != http.StatusOK {
			s.Fatalf("%s: %s", path, response.Status)
		}
		return string(body)
	}
	get = func(path string) string { return fetch(http.MethodGet, path, "") }
	rig.Eventually(s, "the gauges have been read", func() bool { return strings.Contains(get("/metrics"), "postrider_database_up 1") })
	// Logging in leads to a file, so that no page is warm before it is timed.
	fetch(http.MethodPost, "/console/login", url.Values{"token": {token}, "back": {"/console/assets/icon.svg"}}.Encode())
	return get
}

func (s *stage) timeLooks(looks []look, ask func(target string) string) {
	times := samples{}
	for range lookRounds {
		for _, l := range looks {
			start := time.Now()
			answer := ask(l.target)
			times.add(l.name, millisecondsSince(start))
			if !strings.Contains(answer, l.shows) {
				s.Fatalf("%s does not show %q: %.3000s", l.target, l.shows, answer)
			}
		}
	}
	for _, l := range looks {
		s.report(l.name, "median %6.1f ms, worst %6.1f ms", percentile(times[l.name], 50), slices.Max(times[l.name]))
	}
}
