package tests

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

const consoleGivesUpSoon = "--callback-give-up=1s"

// startRefunds starts an api whose skill, refund, waits for approval.
func startRefunds(t *testing.T, cluster *rig.Cluster) *rig.API {
	t.Helper()
	return cluster.StartAPI("--actions=" + rig.WriteFile(t, `skills: [{id: refund, http: {url: "http://127.0.0.1:1"}, approval: true}]`))
}

func (c testConsole) browse() *rig.Browser {
	c.t.Helper()
	browser := rig.NewBrowser(c.t)
	browser.Open(c.url)
	browser.Click("[name=token]")
	browser.Type(c.token + "\r")
	browser.AwaitText("h1", "Overview")
	return browser
}

func TestConsoleFindsAFailingDeliveryAndReplaysIt(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror="throw 1">`
	cluster, api, receiver := startPair(t, consoleGivesUpSoon)
	console := startConsole(t, cluster)
	browser := console.browse()
	browser.AwaitText(".empty", "Every receiver is keeping up")

	receiver.Answer(func(w http.ResponseWriter, _ *http.Request, _ rig.Callback) {
		http.Error(w, "the disk is full "+markup, http.StatusInsufficientStorage)
	})
	id := api.Start(rig.Send{Text: markup, Push: receiver.Config()})
	browser.AwaitText("#attention .badge", "dead")
	browser.AwaitText("#attention .cause", "507")
	browser.Click("#attention a")
	browser.AwaitText("tbody a", id)
	browser.Click("tbody a")
	browser.AwaitText(".reply", "the disk is full "+markup)
	browser.AwaitText(".text", markup)
	browser.AwaitText("#configs", "0 of 4 events")
	wantEqual(t, "images made of users' text", len(browser.Texts("main img")), 0)

	receiver.Answer(nil)
	refused := len(receiver.Of(id))
	browser.Click("button.replay")
	browser.AwaitText(".notice", "Replaying from event 1")
	browser.AwaitText("#configs .badge", "delivered")
	browser.Await(`document.querySelectorAll(".attempts .badge.good").length === 4`)
	wantEqual(t, "what the receiver took", fmt.Sprint(receiver.Of(id)[refused:].Kinds()), fmt.Sprint(rig.EchoLog))

	wantEqual(t, "what the policy blocked", fmt.Sprint(browser.Violations()), "[]")
	for _, request := range browser.Requests() {
		if !strings.HasPrefix(request, console.url) {
			t.Errorf("the console loaded %s", request)
		}
	}
}

func TestConsoleDecidesApprovals(t *testing.T) {
	t.Parallel()
	s := newErrandScene(t)
	s.StartWorker()
	approved, denied := s.api.Start(s.errand("guarded", nil, "put done")), s.api.Start(s.errand("guarded", nil, "put done"))
	console := startConsole(t, s.Cluster)
	browser := console.browse()
	browser.Open(console.url + "approvals")
	browser.Click("article .primary")
	browser.AwaitText(".notice", "approved")
	s.api.AwaitState(approved, rig.Completed)

	browser.Click("[name=reason]")
	browser.Type("not today\r") // Enter must not approve.
	browser.Click("article .bad")
	browser.AwaitText(".notice", "denied")
	wantEqual(t, "what the sender is told", s.api.AwaitState(denied, rig.Rejected).Get("status.message.parts.0.text").String(),
		"denied by postrider:operator: not today")
}

func TestConsoleLinkOfDevLogsIn(t *testing.T) {
	t.Parallel()
	dev := launchDev(t, newDevClone(t))
	awaitDevServing(t, dev)
	link := regexp.MustCompile(`http://\S+/console/login#(\w+)`).FindStringSubmatch(dev.Log())
	browser := rig.NewBrowser(t)
	browser.Open(link[0])
	browser.AwaitText("#workers", "ready")
	wantEqual(t, "the token is in a URL", strings.Contains(fmt.Sprint(browser.Requests(), browser.Eval("location.href")), link[1]), false)
	dev.Signal(os.Interrupt)
	wantEqual(t, "the exit status", dev.Wait(), 0)
}

// With -artifacts, this keeps a screenshot of every page.
func TestConsolePagesFitALaptopAndAPhone(t *testing.T) {
	t.Parallel()
	cluster, api, receiver := startPair(t)
	console, dir := startConsole(t, cluster), t.ArtifactDir()
	browser := console.browse()
	tour := func(name, task string) {
		for _, path := range []string{"", "endpoints", "deliveries", "tasks", "tasks/" + task, "dead-letters", "approvals", "login"} {
			browser.Open(console.url + path)
			wantEqual(t, name+" /"+path+" is wider than the screen", browser.Eval("document.documentElement.scrollWidth > document.documentElement.clientWidth").Bool(), false)
			browser.Screenshot(dir, name+"-"+strings.ReplaceAll(path, "/"+task, "-one"))
		}
	}
	tour("empty", "none")

	failing, picky := cluster.NewReceiver(), cluster.NewReceiver()
	failing.Answer(func(w http.ResponseWriter, _ *http.Request, callback rig.Callback) {
		if callback.Sequence > 2 {
			http.Error(w, `{"error": "the database is read-only"}`, http.StatusServiceUnavailable)
		}
	})
	picky.Answer(refuseArtifacts)
	startTasks(api, receiver, 20)
	startTasks(api, failing, 5)
	startTasks(api, picky, 2)
	refunds := startRefunds(t, cluster)
	refunds.Start(rig.Send{Skill: "refund", Input: rig.Object{"order": 1042, "amount": "89.00 EUR"}})
	refunds.Start(rig.Send{Skill: "refund", TaskID: strings.Repeat("long", 40), Text: strings.Repeat("wide", 200)})
	id := api.Start(rig.Send{Text: "Summarise the quarter's invoices", Push: failing.Config()})
	console.await("tasks/"+id, "read-only")
	console.await("dead-letters", "Replay</button>")
	console.post("endpoints/pause", "principal", cluster.Principal, "url", receiver.URL)
	startTasks(api, receiver, 3)
	console.await("", `class="warn"><strong>2</strong>pending approvals`)
	tour("busy", id)
	browser.Phone()
	browser.Dark()
	tour("phone", id)
}
