package tests

import (
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/postrider/postrider/tests/rig"
)

// upstreamStage is an agent behind Postrider. Its skill "steps" comes from the
// agent's card, and "brief", which soon times out, from a skills file.
type upstreamStage struct {
	t        *testing.T
	agent    *upstreamAgent
	cluster  *rig.Cluster
	api      *rig.API
	worker   *rig.Process
	receiver *rig.Receiver
}

func newUpstreamStage(t *testing.T, kind upstreamKind, flags ...string) *upstreamStage {
	agent := newUpstreamAgent(t, kind)
	file := rig.WriteFile(t, fmt.Sprintf("skills:\n  - {id: brief, description: d, timeout: 2s, a2a: {url: %q, headers: {X-Key: operator}}}\n", agent.URL+"/a2a"))
	cluster := rig.New(t, append(flags, "--upstream="+agent.URL, "--actions="+file)...)
	return &upstreamStage{t, agent, cluster, cluster.StartAPI(), cluster.StartWorker(), cluster.NewReceiver()}
}

// relayed is a task that is watched through a stream and a webhook.
type relayed struct {
	*upstreamStage
	id     string
	stream *rig.Stream
	events rig.Events
}

func (s *upstreamStage) start(skill, text string) *relayed {
	stream := s.api.Stream(rig.Send{Skill: skill, Text: text, Push: s.receiver.Config()})
	first := stream.Take(1)
	return &relayed{s, first[0].Get("task.id").String(), stream, first}
}

func (r *relayed) await(kind string) {
	for r.events = append(r.events, r.stream.Take(1)...); r.events[len(r.events)-1].Kind != kind; {
		r.events = append(r.events, r.stream.Take(1)...)
	}
}

// wantEnd checks that stream, webhook and task agree on the end and on the artifact's chunks.
func (r *relayed) wantEnd(state, words, chunks string) {
	r.t.Helper()
	r.events = append(r.events, r.stream.Rest()...)
	r.receiver.AwaitLog(r.id, nil)
	var streamed, pushed []gjson.Result
	for _, event := range r.events {
		streamed = append(streamed, event.Result)
	}
	for _, callback := range r.receiver.Of(r.id).Firsts() {
		pushed = append(pushed, gjson.Parse(callback.Body))
	}
	for view, events := range map[string][]gjson.Result{"stream": streamed, "webhook": pushed} {
		var got []string
		for _, event := range events {
			for _, text := range event.Get("artifactUpdate.artifact.parts.#.text").Array() {
				got = append(got, text.String())
			}
			if id := event.Get("*Update.taskId"); id.Exists() {
				wantEqual(r.t, view+" task id", id.String(), r.id)
			}
		}
		status := events[len(events)-1].Get("statusUpdate.status")
		wantEqual(r.t, view+" chunks", strings.Join(got, " "), chunks)
		if status.Get("state").String() != state || !strings.Contains(status.Raw, words) {
			r.t.Errorf("the %s ends with %s, want %s and %q", view, status.Raw, state, words)
		}
	}
	var stored []string
	for _, text := range r.api.Task(r.id).Get("artifacts.#.parts.#.text|@flatten").Array() {
		stored = append(stored, text.String())
	}
	wantEqual(r.t, "stored chunks", strings.Join(stored, " "), chunks)
}

func TestUpstreamLifecycle(t *testing.T) {
	t.Parallel()
	for name, kind := range upstreamKinds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newUpstreamStage(t, kind)
			slow := s.start("brief", "late wait:never")

			s.start("steps", "a b c").wantEnd(rig.Completed, "", "a b c")
			s.start("steps", "a fail").wantEnd(rig.Failed, "out of paper", "a")
			s.start("steps", "reply").wantEnd(rig.Completed, "at once", "")

			wantFailure(t, s.api.Send(rig.Send{Skill: "steps", Text: "refuse"}), "the agent refused the message: ")

			const signIn = "a authorize wait:credential b"
			authorizing := s.api.Send(rig.Send{Skill: "steps", Text: signIn})
			wantState(t, authorizing, rig.AuthRequired)
			close(s.agent.gate("credential"))
			s.agent.await(t, "over", &s.agent.ended, signIn)
			authorized := s.api.Send(rig.Send{Skill: "steps", TaskID: authorizing.Get("id").String(), Text: "done"})
			wantEqual(t, "a task that went on without its follow-up", authorized.Get("[status.state,artifacts.0.parts.#.text]").Raw, `["TASK_STATE_COMPLETED",["a","b"]]`)

			const signInAndAsk = "authorize wait:second ask"
			authorizing = s.api.Send(rig.Send{Skill: "steps", Text: signInAndAsk})
			close(s.agent.gate("second"))
			s.agent.await(t, "over", &s.agent.ended, signInAndAsk)
			wantState(t, s.api.Send(rig.Send{Skill: "steps", TaskID: authorizing.Get("id").String(), Text: "signed-in"}), rig.InputRequired)
			wantEqual(t, "answers to a question that nobody saw", len(s.agent.got("signed-in")), 0)

			live := s.start("steps", "a wait:live b")
			live.await("artifact")
			close(s.agent.gate("live"))
			live.wantEnd(rig.Completed, "", "a b")

			asking := s.start("steps", "a ask")
			asking.events = append(asking.events, asking.stream.Rest()...)
			wantEqual(t, "question", asking.events[len(asking.events)-1].Get("statusUpdate.status.message.parts.0.text").String(), "which?")
			asking.stream = s.api.Stream(rig.Send{Skill: "steps", TaskID: asking.id, Text: "b wait:answer c"})
			asking.await("artifact")
			close(s.agent.gate("answer"))
			asking.wantEnd(rig.Completed, "", "a b c")
			wantEqual(t, "the follow-up's task", s.agent.once(t, "b wait:answer c").TaskID, s.agent.once(t, "a ask").TaskID)

			for text, pause := range map[string]string{"x wait:never": "artifact", "x ask": "input_required"} {
				task := s.start("steps", text)
				if pause == "artifact" {
					task.await(pause)
				} else {
					task.events = append(task.events, task.stream.Rest()...)
					task.stream = s.api.Subscribe(task.id)
				}
				s.api.Cancel(task.id).Result()
				s.agent.awaitCancel(t, text)
				task.wantEnd(rig.Canceled, "", "x")
			}

			slow.wantEnd(rig.Failed, "timed out", "late")
			s.agent.awaitCancel(t, "late wait:never")
			if s.agent.count("X-Key:[operator]") == 0 {
				t.Error("the skills file's header was not sent")
			}
		})
	}
}

func TestUpstreamSeesOneTaskThroughAKillADrainAndADrop(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"streaming", "polled", "0.3 streaming", "HTTP+JSON streaming"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newUpstreamStage(t, upstreamKinds[name], rig.ShortLease)
			const long, short = "say:reading a wait:kill b wait:drain c wait:drop d wait:end e", "a wait:kill b"
			task, endsMeanwhile := s.start("steps", long), s.start("steps", short)
			task.await("artifact")
			endsMeanwhile.await("artifact")

			s.worker.Kill()
			close(s.agent.gate("kill"))
			second := s.cluster.StartWorker()
			task.await("artifact")
			endsMeanwhile.wantEnd(rig.Completed, "", "a b")

			wantEqual(t, "exit status of the drain", second.Terminate(), 0)
			close(s.agent.gate("drain"))
			s.cluster.StartWorker()
			task.await("artifact")

			s.agent.CloseClientConnections()
			close(s.agent.gate("drop"))
			task.await("artifact")
			close(s.agent.gate("end"))
			task.wantEnd(rig.Completed, "", "a b c d e")

			s.agent.once(t, long)
			s.agent.once(t, short)
			wantEqual(t, "copies of the progress message", strings.Count(s.api.Task(task.id).Raw, `"reading"`), 1)
		})
	}
}

func TestUpstreamFollowUpThatWasNeverAnsweredIsNotTakenForDelivered(t *testing.T) {
	t.Parallel()
	s := newUpstreamStage(t, upstreamKinds["streaming"], rig.ShortLease)
	id := s.api.Send(rig.Send{Skill: "steps", Text: "ask"}).Get("id").String()
	again := s.api.Send(rig.Send{Skill: "steps", TaskID: id, Text: "repeat"})
	wantEqual(t, "state once the agent has only asked again", again.Get("status.state").String(), rig.InputRequired)
	s.agent.setIntercept(func(_ http.ResponseWriter, r *http.Request, body string) bool {
		lost := strings.Contains(body, "lost-answer")
		if lost {
			<-r.Context().Done()
		}
		return lost
	})
	stream := s.api.Stream(rig.Send{Skill: "steps", TaskID: id, Text: "lost-answer"})
	rig.Eventually(t, "the follow-up is on its way", func() bool { return s.agent.count("lost-answer") == 1 })
	s.worker.Restart()
	if events := stream.Rest(); !strings.Contains(events[len(events)-1].Raw, "outcome is unknown") {
		t.Errorf("the task ended with %s", events[len(events)-1].Raw)
	}
	wantEqual(t, "sends of the follow-up", s.agent.count("lost-answer"), 1)
}

func TestUpstreamIsCanceledBeforeItHasNamedItsTask(t *testing.T) {
	t.Parallel()
	s := newUpstreamStage(t, upstreamKinds["streaming"])
	s.agent.setIntercept(func(_ http.ResponseWriter, _ *http.Request, body string) bool {
		if strings.Contains(body, "wait:never") {
			<-s.agent.gate("answer")
		}
		return false
	})
	task := s.start("steps", "wait:never")
	rig.Eventually(t, "the message is on its way", func() bool { return s.agent.count("wait:never") == 1 })
	s.api.Cancel(task.id).Result()
	task.wantEnd(rig.Canceled, "", "")
	close(s.agent.gate("answer"))
	s.agent.awaitCancel(t, "wait:never")
}

func TestUpstreamIsAskedAgainWhenItsCancelFails(t *testing.T) {
	t.Parallel()
	s := newUpstreamStage(t, upstreamKinds["streaming"])
	task := s.start("steps", "a wait:never")
	task.await("artifact")
	var refused atomic.Bool
	s.agent.setIntercept(func(w http.ResponseWriter, _ *http.Request, body string) bool {
		if !strings.Contains(body, "CancelTask") || refused.Swap(true) {
			return false
		}
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
	s.api.Cancel(task.id).Result()
	s.agent.awaitCancel(t, "a wait:never")
	wantEqual(t, "a cancel was refused", refused.Load(), true)
}

func TestUpstreamKeepsPrincipalsApartAndGetsNoSecret(t *testing.T) {
	t.Parallel()
	s := newUpstreamStage(t, upstreamKinds["streaming"])
	other := s.cluster.StartAPIAs("someone-else")
	cards := s.agent.count("agent-card.json")
	send := func(api *rig.API, text, messageID string, references ...string) string {
		params := rig.Send{Text: text, MessageID: messageID, ContextID: "shared"}.Params()
		delete(params, "metadata") // it names no skill
		params["message"].(rig.Object)["referenceTaskIds"] = references
		return api.Call("SendMessage", params).Result().Get("task.id").String()
	}
	first := send(s.api, "first", "same")
	send(s.api, "second", "next", first)
	send(other, "theirs", "same", first, string(s.agent.once(t, "first").TaskID))
	ours, next, theirs := s.agent.once(t, "first"), s.agent.once(t, "second"), s.agent.once(t, "theirs")
	wantEqual(t, "one principal's context", next.ContextID, ours.ContextID)
	wantEqual(t, "one principal's reference", fmt.Sprint(next.Message.ReferenceTasks), "["+string(ours.TaskID)+"]")
	if theirs.ContextID == ours.ContextID || theirs.Message.ID == ours.Message.ID || len(theirs.Message.ReferenceTasks) > 0 {
		t.Errorf("two principals share an id: %+v and %+v", ours.Message, theirs.Message)
	}

	s.api.Send(rig.Send{Skill: "steps", Text: "pushed", Push: s.receiver.ConfigWith("push-token", "push-credential")})
	for _, secret := range []string{s.cluster.Token, "Authorization", "push-token", "push-credential", s.receiver.URL} {
		wantEqual(t, "requests with "+secret, s.agent.count(secret), 0)
	}
	wantEqual(t, "requests for four tasks", s.agent.count("")-cards, 4)
}

func TestUpstreamOutputIsExactOrFailsItsOwnTask(t *testing.T) {
	t.Parallel()
	s := newUpstreamStage(t, upstreamKinds["streaming"], "--max-request-size=64KiB")
	const numbers = `{"big":9007199254740993,"fine":0.10000000000000000001}`
	item := func(result string) string { return `data: {"jsonrpc":"2.0","id":1,"result":` + result + "}\n\n" }
	chunk := func(part string) string {
		return item(`{"artifactUpdate":{"taskId":"u","artifact":{"artifactId":"x","parts":[` + part + `]}}}`)
	}
	kept := chunk(`{"text":"kept"}`)
	answers := map[string]struct{ body, words, chunks string }{
		"case-nothing":  {"", "answered with nothing", ""},
		"case-not-json": {kept + "data: <html>\n\n", "not valid", "kept"},
		"case-no-kind":  {kept + item(`{"banana":1}`), "not valid", "kept"},
		"case-too-much": {kept + chunk(`{"text":"`+strings.Repeat("x", 1<<17)+`"}`), "at most 65536 bytes", "kept"},
		"case-forgot":   {kept, "no longer knows the task", "kept"},
		"case-error":    {`data: {"error":{"code":-32603,"message":"password=hunter2"}}` + "\n\n", "answered with error -32603\"", ""},
	}
	s.agent.setIntercept(func(w http.ResponseWriter, _ *http.Request, body string) bool {
		answer, canned := answers[gjson.Get(body, "params.message.parts.0.text").String()]
		if data := gjson.Get(body, "params.message.parts.0.data"); data.Exists() {
			answer.body, canned = chunk(`{"data":`+data.Raw+`}`)+item(`{"statusUpdate":{"status":{"state":"TASK_STATE_COMPLETED"}}}`), true
		}
		if canned {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, answer.body)
		}
		return canned
	})
	for text, want := range answers {
		s.start("steps", text).wantEnd(rig.Failed, want.words, want.chunks)
	}
	task := s.api.Send(rig.Send{Skill: "steps", Parts: jsontext.Value(`[{"data":` + numbers + `}]`)})
	wantEqual(t, "the numbers", task.Get("artifacts.0.parts.0.data").Raw, numbers)
}

func TestUpstreamCardIsFoundOrTheStartFails(t *testing.T) {
	t.Parallel()
	agent := newUpstreamAgent(t, upstreamKinds["streaming"])
	cluster := rig.New(t)
	for _, path := range []string{"/", "/a2a", "/.well-known/agent-card.json"} {
		card := cluster.StartAPI("--upstream="+agent.URL+path).Do(http.MethodGet, "/.well-known/agent-card.json", "")
		wantEqual(t, "skills from "+path, card.Get("skills.#.id").Raw, `["`+rig.Health+`","upstream","steps","other"]`)
	}
	for url, words := range map[string]string{agent.URL + "/missing.json": "HTTP 404", "agent:9001": "is no HTTP URL"} {
		api := cluster.Launch("api", "--upstream="+url)
		if api.Wait() == 0 || !strings.Contains(api.Log(), "--upstream") || !strings.Contains(api.Log(), words) {
			t.Errorf("--upstream=%s: want a failure with %q, got %s", url, words, api.Log())
		}
	}
}

func TestUpstreamThatIsDownKeepsNoWorkerFromStarting(t *testing.T) {
	t.Parallel()
	s := newUpstreamStage(t, upstreamKinds["streaming"])
	s.worker.Terminate()
	s.agent.setIntercept(func(w http.ResponseWriter, _ *http.Request, _ string) bool {
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
	wantEqual(t, "exit status of a worker that is still waiting", s.cluster.StartWorker().Terminate(), 0)
	s.cluster.StartWorker()
	task := s.start("steps", "a ask")
	s.receiver.Await(task.id, 1)
	wantEqual(t, "health", s.api.Send(rig.Send{Skill: rig.Health}).Get("status.state").String(), rig.Completed)

	s.agent.setIntercept(nil)
	task.events = append(task.events, task.stream.Rest()...)
	task.stream = s.api.Subscribe(task.id)
	s.api.Cancel(task.id).Result() // only a job of the added skill's own kind passes this on
	s.agent.awaitCancel(t, "a ask")
	task.wantEnd(rig.Canceled, "", "a")
}

func TestUpstreamExampleWithTheAgentAndThenTheReceiverDown(t *testing.T) {
	t.Parallel()
	program := rig.Binary(t, "./examples/upstream")
	agent := rig.Launch(t, program, []string{"-bind=127.0.0.1:0"}).AwaitReady()
	cluster, api, receiver := startPair(t, "--upstream="+agent.URL())
	receiver.Answer(rig.Status(http.StatusServiceUnavailable))
	agent.Kill()

	id := api.Start(rig.Send{Skill: "shout", Text: "one two three", Push: receiver.Config()})
	rig.Eventually(t, "the run has found the agent down", func() bool { return strings.Contains(cluster.Logs(), "will run again") })
	rig.Launch(t, program, []string{"-bind=" + strings.TrimPrefix(agent.URL(), "http://")})
	api.AwaitState(id, rig.Completed)
	wantEqual(t, "events sent while the receiver was down", len(receiver.Await(id, 1).Firsts()), 1)

	receiver.Answer(nil)
	receiver.AwaitLog(id, []string{"task", "working", "artifact", "artifact", "artifact", "completed"})
	for i, word := range []string{"ONE", "TWO", "THREE"} {
		wantEqual(t, "chunk", receiver.Of(id).Firsts()[2+i].Get("artifactUpdate.artifact.parts.0.text").String(), word)
	}
}

func TestUpstreamUnderDevIsStartedOnlyByTheUser(t *testing.T) {
	t.Parallel()
	agent := newUpstreamAgent(t, upstreamKinds["streaming"])
	skill := fmt.Sprintf("description: d, a2a: {url: %q}}\n", agent.URL)
	file := rig.WriteFile(t, "skills:\n  - {id: one, "+skill+"  - {id: two, "+skill)
	clone := newDevClone(t)
	for sent, flag := range []string{"--upstream=" + agent.URL, "--actions=" + file} {
		dev := launchDev(t, clone, flag)
		awaitDevServing(t, dev)
		if got := devCallbacks(dev); !slices.Equal(got, devEchoLog) || len(agent.got("Hello again")) != sent || agent.count("Hello, Postrider") > 0 {
			t.Errorf("%s: the demo printed %q, or reached the agent", flag, got)
		}
		// The message's id is the time in seconds, which the two rounds may share.
		line := strings.Replace(devCurlLine.FindString(dev.Log()), "try-", fmt.Sprint("try", sent), 1)
		reply, err := exec.CommandContext(t.Context(), "sh", "-c", line).Output()
		rig.Check(t, err)
		wantEqual(t, flag+": the printed curl line", gjson.GetBytes(reply, "task.artifacts.0.parts.#.text").Raw, `["Hello","again"]`)
		// Callbacks still owed would be printed by the next round.
		rig.Eventually(t, "its last callback is printed", func() bool { return slices.Contains(devCallbacks(dev), "#5 completed") })
		dev.Terminate()
	}
}

func TestAGatewaysErrorReachesNeitherTheCallerNorTheLog(t *testing.T) {
	t.Parallel()
	s := newUpstreamStage(t, upstreamKinds["HTTP+JSON polled"])
	for status, details := range map[int]string{
		http.StatusBadRequest:   `{"domain": "gateway.test", "reason": "INVALID_PARAMS"}`,
		http.StatusUnauthorized: `{"domain": "a2a-protocol.org", "reason": "UNAUTHENTICATED"}`,
	} {
		s.agent.mu.Lock()
		s.agent.intercept = func(w http.ResponseWriter, r *http.Request, _ string) bool {
			if r.Method == http.MethodPost {
				w.WriteHeader(status)
				fmt.Fprintf(w, `{"error": {"code": %d, "message": "bad key sk-hush", "details": [%s]}}`, status, details)
			}
			return r.Method == http.MethodPost
		}
		s.agent.mu.Unlock()
		task := s.api.Send(rig.Send{Skill: "steps"})
		wantFailure(t, task, fmt.Sprint("answered HTTP ", status))
		awaitLogged(t, s.worker, fmt.Sprint("answered HTTP ", status))
		wantEqual(t, "the key is shown", strings.Contains(task.Raw+s.cluster.Logs(), "sk-hush"), false)
	}
}
