package tests

import (
	"encoding/hex"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

func operatorShell(t *testing.T, cluster *rig.Cluster) shell {
	return newShell(t, "POSTRIDER_POSTGRES_URL="+cluster.DatabaseURL)
}

func TestCLIFindsAndMendsAFailingDelivery(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	api, receiver, s := cluster.StartAPI(), cluster.NewReceiver(), operatorShell(t, cluster)
	cluster.StartWorker()
	receiver.Answer(func(w http.ResponseWriter, _ *http.Request, _ rig.Callback) {
		w.WriteHeader(http.StatusGone)
		_, _ = io.WriteString(w, hostile)
	})
	id := api.Send(rig.Send{MessageID: "order-17", Text: hostile, Push: receiver.Config()}).Get("id").String()
	cluster.AwaitAttempt(id, "410")

	s.want(0, id+`.* disabled +4 .*410`, "deliveries", "list")
	wantEqual(t, "the dead", s.json(0, "deliveries", "list", "--state=dead").Get("items").Raw, "[]")
	s.want(0, `HTTP 410 a\\x1b`, "tasks", "get", receiver.Of(id)[0].ID)
	wantEqual(t, "the reply", s.json(0, "tasks", "get", "order-17").Get("events.0.attempts.0.reply").String(), hostile)

	receiver.Answer(rig.Status(http.StatusOK))
	s.want(0, `active`, "deliveries", "replay", id)
	rig.Eventually(t, "nothing is owed", func() bool { return s.json(0, "tasks", "get", id).Get("configs.0.lag").Int() == 0 })
	s.run(0, "deliveries", "replay", id, "--from=3")
	wantEqual(t, "the callbacks", strings.Join(receiver.Await(id, 7).Kinds(), " "), "task task working artifact completed artifact completed")
	s.want(0, `There are none`, "deliveries", "list")
	s.want(2, `from must be from 1 to 5`, "deliveries", "replay", id, "--from=9")
	s.want(3, `no push config with this id`, "deliveries", "replay", id, "--config=none")

	receiver.Answer(func(w http.ResponseWriter, _ *http.Request, callback rig.Callback) {
		if callback.Kind == "artifact" {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
	})
	large := api.Start(rig.Send{Push: receiver.Config()})
	receiver.AwaitEnd(large)
	s.want(0, large+`.* 3 `, "deliveries", "dead-letters")
	api.CreateConfig(large, receiver.Config()).Result()
	s.want(2, `the task has several`, "deliveries", "replay", large)
}

func TestCLITasksAndApprovals(t *testing.T) {
	t.Parallel()
	scene := newErrandScene(t)
	scene.StartWorker()
	s := operatorShell(t, scene.Cluster)
	var ids []string
	for range 3 {
		ids = append(ids, scene.api.Send(scene.errand("guarded", nil, "put "+hostile)).Get("id").String())
	}
	s.want(0, `(?s)guarded.*There are more: add --page`, "approvals", "--limit=2")
	first := s.json(0, "tasks", "list", "--limit=2", "--state=auth-required")
	rest := s.json(0, "tasks", "list", "--page", first.Get("next_page_token").String())
	wantEqual(t, "the pages", first.Get("items.#.id").Raw+rest.Get("items.#.id").Raw, `["`+ids[2]+`","`+ids[1]+`"]["`+ids[0]+`"]`)

	watcher := rig.Launch(t, rig.Binary(t, "postrider"), []string{"tasks", "watch", ids[0]}, s.env...)
	rig.Eventually(t, "the watch has begun", func() bool { return strings.Contains(watcher.Log(), "auth-required") })
	approvals := s.json(0, "approvals", "list").Get("items.#.id").Array()
	s.want(0, `is approved`, "approvals", "approve", approvals[0].String())
	wantEqual(t, "the watch's status", watcher.Wait(), 0)
	wantEqual(t, "the watch saw the end", strings.HasSuffix(watcher.Log(), "completed\n"), true)
	s.want(4, `no longer waits`, "approvals", "deny", approvals[0].String())
	s.want(0, `is denied`, "approvals", "deny", approvals[1].String(), "--reason=over budget")
	s.want(6, `(?s)over budget.*ended as rejected`, "tasks", "watch", ids[1])
	s.want(0, `canceled`, "tasks", "cancel", ids[2])
	wantState(t, scene.api.Task(ids[2]), rig.Canceled)

	s.want(3, `no task has`, "tasks", "get", hostile)
	s.want(3, `no such approval`, "approvals", "approve", "none")
	s.want(2, `state must be one of`, "tasks", "list", "--state=odd")
	s.want(2, `--limit`, "tasks", "list", "--limit=0")
}

func TestCLIMigrateAndDoctor(t *testing.T) {
	t.Parallel()
	server := rig.NewPostgres(t)
	cluster := rig.NewOn(t, server.URL())
	s, receiver := operatorShell(t, cluster), cluster.NewReceiver()
	hook := receiver.Config()["url"].(string)

	s.want(1, "(?s)schema +failed.*mend:.*postrider migrate", "doctor")
	s.want(1, `postrider migrate`, "migrate", "--check")
	s.want(1, `postrider migrate`, "tasks", "list")
	wantEqual(t, "tables made by a look", cluster.Count("pg_tables WHERE schemaname = 'public'"), 0)
	s.run(0, "migrate")
	s.run(0, "migrate", "--check")
	s.want(1, `(?s)keys +warning.*workers +failed.*callback +skipped`, "doctor", hook)

	api := cluster.StartAPI()
	cluster.StartWorker()
	receiver.AwaitEnd(api.Start(rig.Send{Push: receiver.ConfigWith("token", "credentials")}))
	s.want(1, `(?s)keys +failed.*is missing.*mend:.*--a2a-push-encryption-key-file`, "doctor")
	s.env = append(s.env, "POSTRIDER_NATIVE_PRINCIPAL="+cluster.Principal,
		"POSTRIDER_CALLBACK_SIGNING_SEED_HEX="+hex.EncodeToString(cluster.Seed), "POSTRIDER_A2A_PUSH_ENCRYPTION_KEY_HEX="+hex.EncodeToString(cluster.EncryptionKey))
	wantEqual(t, "the verdicts", s.json(0, "doctor", hook).Get(`checks.#(check!="database")#.verdict`).Raw, `["ok","ok","ok","ok","ok"]`)
	s.want(1, `mend:.*--callback-allowed-host localhost`, "doctor", strings.Replace(hook, "127.0.0.1", "localhost", 1))
	receiver.Answer(rig.Status(http.StatusNotFound))
	s.want(1, `(?s)answered 404.*mend:.*check the path`, "doctor", hook)

	stranger, err := url.Parse(server.URL())
	rig.Check(t, err)
	stranger.User = url.UserPassword("stranger", "wrong")
	s.want(4, `stranger`, "tasks", "list", "--postgres-url", stranger.String())

	server.Stop()
	s.want(1, `(?s)database +failed.*schema +skipped`, "doctor")
	s.want(5, `connect`, "tasks", "list")
}
