package tests

import (
	"fmt"
	"iter"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/postrider/postrider/tests/rig"
)

func TestListTasks(t *testing.T) {
	t.Parallel()
	s := newReplicaScene(t)
	var stamps []time.Time
	for i := range 7 {
		send := followUp(fmt.Sprint("t", i), "put done", []string{"complete", "ask", "fail"}[i%3])
		send.ContextID = []string{"even", "odd"}[i%2]
		stamps = append(stamps, s.a.Send(send).Get("status.timestamp").Time())
	}

	s.run(t, "filters", func(t *testing.T, _, b *rig.Client) {
		for want, filter := range map[string]rig.Object{
			"[t6 t5 t4 t3 t2 t1 t0]": {},
			"[t5 t3 t1]":             {"contextId": "odd"},
			"[t6 t3 t0]":             {"status": rig.Completed},
			"[t4]":                   {"status": rig.InputRequired, "contextId": "even"},
			"[t6 t5 t4]":             {"statusTimestampAfter": stamps[4].Format(time.RFC3339Nano)},
			"[]":                     {"contextId": "none"},
		} {
			page := b.Call("ListTasks", filter).Result()
			wantEqual(t, fmt.Sprint(filter), fmt.Sprint(page.Get("tasks.#.id").Array()), want)
			wantEqual(t, "totalSize", page.Get("totalSize").Raw, page.Get("tasks.#").Raw)
			wantEqual(t, "nextPageToken", page.Get("nextPageToken").Raw, `""`)
		}
	})

	s.run(t, "artifacts come only when asked for", func(t *testing.T, _, b *rig.Client) {
		wantEqual(t, "without", b.Call("ListTasks", rig.Object{}).Result().Get("tasks.#.artifacts").Raw, "[]")
		wantEqual(t, "with", b.Call("ListTasks", rig.Object{"includeArtifacts": true}).Result().Get("tasks.0").Raw, b.Task("t6").Raw)
	})

	s.run(t, "bad filters are named", func(t *testing.T, a, _ *rig.Client) {
		for field, values := range map[string][]any{
			"status": {"BOGUS"}, "pageSize": {-1, 0, 101}, "pageToken": {"made-up"}, "historyLength": {-1}, "statusTimestampAfter": {"noon"},
		} {
			for _, value := range values {
				a.Call("ListTasks", rig.Object{field: value}).Refused(rig.InvalidParams, field)
			}
		}
	})

	s.run(t, "pages hold still while tasks arrive", func(t *testing.T, a, b *rig.Client) {
		want := a.Call("ListTasks", rig.Object{"pageSize": 100}).Result().Get("tasks.#.id").Array()
		var got []gjson.Result
		for page := range pagesOf(a, b, "ListTasks", rig.Object{"pageSize": 3}) {
			wantEqual(t, "pageSize", page.Get("pageSize").Int(), 3)
			wantEqual(t, "tasks on the page", int(page.Get("tasks.#").Int()), min(3, len(want)-len(got)))
			got = append(got, page.Get("tasks.#.id").Array()...)
			a.Send(rig.Steps("put newer"))
		}
		wantEqual(t, "tasks", fmt.Sprint(got), fmt.Sprint(want))
	})

	s.run(t, "push configs come in pages", func(t *testing.T, a, b *rig.Client) {
		id := a.Send(rig.Steps("put done")).Get("id").String()
		wantEqual(t, "no configs", a.Call("ListTaskPushNotificationConfigs", rig.Object{"taskId": id}).Result().Get("configs").Raw, "[]")
		for i := range 5 {
			a.CreateConfig(id, rig.With(s.receiver.Config(), rig.Object{"id": fmt.Sprint("c", i)})).Result()
		}
		var pages []string
		for page := range pagesOf(a, b, "ListTaskPushNotificationConfigs", rig.Object{"taskId": id, "pageSize": 2}) {
			pages = append(pages, fmt.Sprint(page.Get("configs.#.id").Array()))
		}
		wantEqual(t, "pages", fmt.Sprint(pages), "[[c0 c1] [c2 c3] [c4]]")
	})
}

// pagesOf asks the two replicas in turn for the pages of a list.
func pagesOf(a, b *rig.Client, operation string, params rig.Object) iter.Seq[gjson.Result] {
	return func(yield func(gjson.Result) bool) {
		for token := ""; ; a, b = b, a {
			page := a.Call(operation, rig.With(params, rig.Object{"pageToken": token})).Result()
			if token = page.Get("nextPageToken").String(); !yield(page) || token == "" {
				return
			}
		}
	}
}
