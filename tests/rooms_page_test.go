package tests

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/postrider/postrider/tests/rig"
)

const (
	markup   = `<img src=x onerror="document.title='run'"><script>document.title='run'</script> &amp; <b>b</b>`
	pageIdle = `!document.querySelector("#text").value && !document.querySelector("#send").ariaDisabled`
)

func (r *testRoom) open() *rig.Browser {
	r.t.Helper()
	page := rig.NewBrowser(r.t)
	page.Open(r.link)
	page.AwaitText("#state", "Live")
	return page
}

func TestTheRoomPage(t *testing.T) {
	t.Parallel()
	r := startRoom(t, "Launch <i>plan</i>")
	watch, webhook := r.watch(nil)
	page := r.open()
	page.AwaitText("#note", "No messages yet")
	wantEqual(t, "the heading", page.Texts("h1")[0], "Launch <i>plan</i>")

	const question, reply = "The checks have passed. Shall we ship on Thursday?", "Yes.\nAfter lunch."
	r.say(question)
	page.AwaitText("article", question)

	// The keyboard alone: the box has the focus, and Tab leads on to the name.
	page.Type("\t\t<u>Me</u>")
	page.Type("\t\t", chromedp.ModifierShift)
	page.Type("Yes.")
	page.Type("\r", chromedp.ModifierShift)
	page.Type("After lunch.\r")
	awaitHeard(t, webhook, watch, question, reply)
	wantEqual(t, "the sender", webhook.Of(watch)[3].Get("artifactUpdate.artifact.parts.0.data.sender").Raw, `{"kind":"human","name":"<u>Me</u>"}`)
	page.Await(pageIdle)

	r.say(markup, filePart("notes.html", markup), filePart("<img src=x> "+strings.Repeat("long ", 20)+".svg", markup))
	page.AwaitText("article", "notes.html")
	wantEqual(t, "the texts", fmt.Sprintf("%q", page.Texts(".text")), fmt.Sprintf("%q", []string{question, reply, markup}))
	wantEqual(t, "the names", strings.Join(page.Texts(".name"), " "), "Planner <u>Me</u> Planner")
	page.Click(".file")
	wantEqual(t, "the download", string(page.Download("notes.html")), markup)
	wantEqual(t, "elements made of text", len(page.Texts("body :is(img, script, b, i, u, iframe, object, embed)")), 0)
	wantEqual(t, "the title", page.Eval("document.title").String(), "Launch <i>plan</i>")
	page.Screenshot(t.ArtifactDir(), "wide")

	page.Phone()
	r.say(strings.Repeat("unbroken", 12))
	page.AwaitText("article", "unbroken")
	page.Click("#text")
	page.Type("From\rmy phone")
	page.Click("#send")
	page.AwaitText("article", "From\nmy phone")
	page.Await(pageIdle)
	wantEqual(t, "what sticks out of a phone's screen",
		page.Eval(`[...document.querySelectorAll("body *")].filter(e => e.getBoundingClientRect().right > 360).map(e => e.outerHTML)`).Raw, "[]")
	page.Screenshot(t.ArtifactDir(), "narrow")

	requests := page.Requests()
	wantEqual(t, "the download was seen", slices.Contains(requests, r.api.URL()+"/api/v1/rooms/"+r.id+"/messages/3/files/0"), true)
	for _, url := range requests {
		if strings.Contains(url, capabilityIn(r.link)) || !strings.HasPrefix(url, r.api.URL()) {
			t.Errorf("the page asked for %s", url)
		}
	}

	// The page keeps to its policy, and the policy stops what a slip would let in.
	wantEqual(t, "violations", strings.Join(page.Violations(), "\n"), "")
	wantEqual(t, "setting markup", page.Eval(`(() => { try { document.body.innerHTML = "<b>" } catch (e) { return e.name } })()`).String(), "TypeError")
	policy := r.api.Do(http.MethodGet, "/rooms/"+r.id, "").Header.Get("Content-Security-Policy")
	if !strings.HasPrefix(policy, "default-src 'none'; script-src 'self';") || !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}

	replaced := r.use(r.owner, "replace-human-url", nil).Get("humanUrl").String()
	page.AwaitText("#note", "This link does not open a room")
	wantEqual(t, "messages left on show", len(page.Texts("article")), 0)
	page.Screenshot(t.ArtifactDir(), "closed")
	page.Eval(fmt.Sprintf("location.href = %q", replaced))
	page.AwaitText("article", question)
}

func TestTheRoomPageThroughHistoryAndAnOutage(t *testing.T) {
	t.Parallel()
	r := startRoom(t, "Long")
	var want []string
	for i := range 55 {
		want = append(want, fmt.Sprint("message ", i))
		r.say(want[i])
	}
	// A restarted api has another port, so the page comes through a proxy.
	front := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.Out.URL.Scheme, request.Out.URL.Host, _ = strings.Cut(r.api.URL(), "://")
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	t.Cleanup(front.Close)
	r.link = strings.Replace(r.link, r.api.URL(), front.URL, 1)
	page := r.open()
	wantEqual(t, "messages at first", len(page.Texts("article")), 50)
	page.Type("\r\r\r\r\r", chromedp.ModifierShift)
	page.Await(`document.querySelector("article:last-child").getBoundingClientRect().bottom < document.querySelector("form").offsetTop`)
	page.Type("\b\b\b\b\b")
	page.Click("#earlier")
	page.AwaitText("article", "message 0")

	r.owner = r.cluster.StartAPI().WithHeader("Authorization", "Bearer "+r.cluster.IssueToken(r.principal).Token)
	wantEqual(t, "exit status, with a page waiting", r.api.Terminate(), 0)
	page.AwaitText("#state", "Reconnecting")
	page.Click("#text")
	page.Type("kept\r")
	page.AwaitText("#problem", "Not sent")
	page.Screenshot(t.ArtifactDir(), "outage")
	r.say("meanwhile")

	r.api.Restart()
	page.AwaitText("article", "meanwhile")
	page.Type("\r\r")
	page.AwaitText("article", "kept")
	page.Await(pageIdle)
	wantEqual(t, "the room", strings.Join(page.Texts(".text"), ","), strings.Join(append(want, "meanwhile", "kept"), ","))
	wantEqual(t, "messages stored", r.cluster.Count("room_messages"), len(want)+2)
}
