package tests

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/postrider/postrider/tests/rig"
)

const (
	approvalsPath = "/api/v1/approvals"
	approverScope = "--native-principal-scope=action:read,action:write,action:approve"
)

func listApprovals(approver *rig.Client, query string) gjson.Result {
	return approver.Do(http.MethodGet, approvalsPath+query, "").Result()
}

// approvalOf returns the id under which a task waits, or "".
func approvalOf(approver *rig.Client, taskID string) string {
	return listApprovals(approver, "").Get(fmt.Sprintf("approvals.#(task_id==%q).id", taskID)).String()
}

func decide(approver *rig.Client, id, decision, body string) rig.Reply {
	return approver.Do(http.MethodPost, approvalsPath+"/"+id+"/"+decision, body)
}

// wantDetail checks a refusal under /api/v1, which is not in the form of A2A's.
func wantDetail(t *testing.T, reply rig.Reply, status int, words string) {
	t.Helper()
	if reply.Status != status || !strings.Contains(reply.Get("detail").String(), words) {
		t.Errorf("want HTTP %d with a detail that mentions %q, got %s", status, words, reply)
	}
}

func TestApprovals(t *testing.T) {
	t.Parallel()
	s := newErrandScene(t)
	s.StartWorker()
	carol, dave, alice := s.StartAPIAs("service:carol", approverScope), s.StartAPIAs("service:dave", approverScope), s.StartAPI(approverScope)

	// run gives test a task that waits, and the id of its approval.
	run := func(name, steps string, test func(t *testing.T, sender, approver *rig.Client, id, approval string)) {
		s.run(t, name, func(t *testing.T, sender *rig.Client) {
			task := sender.Send(s.errand("guarded", nil, steps))
			wantState(t, task, rig.AuthRequired)
			id, approver := task.Get("id").String(), carol.Over(t, rig.HTTPJSON)
			wantEqual(t, "what is pushed", s.receiver.Await(id, 2)[1].Kind, "auth_required")
			test(t, sender, approver, id, approvalOf(approver, id))
		})
	}

	run("an approval starts the run", "put done", func(t *testing.T, sender, approver *rig.Client, id, approval string) {
		wantEqual(t, "the calls before", s.calls(t, id), "")
		wantEqual(t, "the reply", decide(approver, approval, "approve", "").Result().Get("[decision,by]").Raw, `["approved","service:carol"]`)
		s.receiver.AwaitLog(id, strings.Fields("task auth_required submitted working artifact completed"))
		wantEqual(t, "the record", wholeLog(sender, id)[2].Get("statusUpdate.metadata.postrider.approval.[id,decision,by]").Raw,
			fmt.Sprintf(`[%q,"approved","service:carol"]`, approval))
		wantDetail(t, decide(approver, approval, "deny", ""), http.StatusConflict, "no longer waits")
		wantEqual(t, "still listed", approvalOf(approver, id), "")
		approver.Call("GetTask", rig.Object{"id": id}).Refused(rig.TaskNotFound)
	})

	run("a denial rejects the task", "put no", func(t *testing.T, sender, approver *rig.Client, id, approval string) {
		decide(approver, approval, "deny", `{"reason": "trop coûteux"}`).Result()
		s.receiver.AwaitLog(id, strings.Fields("task auth_required rejected"))
		last := wholeLog(sender, id)[2].Get("statusUpdate")
		wantEqual(t, "the status", last.Get("status.message.parts.0.text").String(), "denied by service:carol: trop coûteux")
		wantEqual(t, "the record", last.Get("metadata.postrider.approval.[decision,by,reason]").Raw, `["denied","service:carol","trop coûteux"]`)
		wantDetail(t, decide(approver, approval, "approve", ""), http.StatusConflict, "no longer waits")
		wantEqual(t, "the calls", s.calls(t, id), "")
	})

	run("nothing that the sender does starts or changes it", "put asked", func(t *testing.T, sender, approver *rig.Client, id, approval string) {
		herself := alice.Over(t, rig.HTTPJSON)
		wantDetail(t, sender.Do(http.MethodGet, approvalsPath, ""), http.StatusForbidden, "action:approve")
		wantEqual(t, "her own, in her list", approvalOf(herself, id), "")
		for _, decision := range []string{"approve", "deny"} {
			wantDetail(t, decide(sender, approval, decision, ""), http.StatusForbidden, "action:approve")
			wantDetail(t, decide(herself, approval, decision, ""), http.StatusForbidden, "another principal")
		}
		other := followUp(id, "put other")
		sender.Call("SendMessage", other.Params()).Refused(rig.UnsupportedOperation, "approval")
		other.MessageID = sender.Task(id).Get("history.0.messageId").String()
		wantState(t, sender.Send(other), rig.AuthRequired)
		wantEqual(t, "the calls before", s.calls(t, id), "")

		decide(approver, approval, "approve", "").Result()
		wantEqual(t, "result", sender.AwaitState(id, rig.Completed).Get("artifacts.0.parts.0.text").String(), "asked")
	})

	run("a follow-up needs an approval of its own", "ask which?", func(t *testing.T, sender, approver *rig.Client, id, first string) {
		decide(approver, first, "approve", "").Result()
		sender.AwaitState(id, rig.InputRequired)
		wantState(t, sender.Send(followUp(id, "put second")), rig.AuthRequired)
		wantDetail(t, decide(approver, first, "approve", ""), http.StatusConflict, "no longer waits")
		wantState(t, sender.Task(id), rig.AuthRequired)

		second := listApprovals(approver, "").Get(fmt.Sprintf("approvals.#(task_id==%q)", id))
		wantEqual(t, "what is shown", second.Get("input").Raw, `{"text":"put second"}`)
		decide(approver, second.Get("id").String(), "approve", "").Result()
		s.receiver.AwaitLog(id, strings.Fields("task auth_required submitted working input_required submitted auth_required submitted working artifact completed"))
		wantEqual(t, "result", sender.Task(id).Get("artifacts.0.parts.0.text").String(), "second")
	})

	run("the action's own auth-required is no approval", "authorize sign in", func(t *testing.T, sender, approver *rig.Client, id, approval string) {
		decide(approver, approval, "approve", "").Result()
		s.receiver.Await(id, 5)
		wantState(t, sender.Task(id), rig.AuthRequired)
		wantEqual(t, "listed", approvalOf(approver, id), "")
		wantDetail(t, decide(approver, approval, "approve", ""), http.StatusConflict, "no longer waits")
	})

	for round := range 5 {
		run(fmt.Sprint("one of racing decisions counts, round ", round), "put done", func(t *testing.T, sender, approver *rig.Client, id, approval string) {
			approvers, taken := []*rig.Client{approver, dave.Over(t, rig.HTTPJSON)}, make(chan gjson.Result, 12)
			rig.Concurrently(cap(taken), cap(taken), func(i int) {
				if reply := decide(approvers[i/2%2], approval, []string{"approve", "deny"}[(i+round)%2], ""); reply.OK() {
					taken <- reply.Result()
				} else {
					wantDetail(t, reply, http.StatusConflict, "no longer waits")
				}
			})
			if len(taken) != 1 {
				t.Fatalf("%d decisions were taken", len(taken))
			}
			decision := <-taken
			ends := map[string]string{"approved": "submitted working artifact completed", "denied": "rejected"}
			s.receiver.AwaitLog(id, strings.Fields("task auth_required "+ends[decision.Get("decision").String()]))
			wantEqual(t, "the record", wholeLog(sender, id)[2].Get("statusUpdate.metadata.postrider.approval").Raw, strings.TrimSpace(decision.Raw))
		})
	}

	run("a canceled task no longer waits", "put no", func(t *testing.T, sender, approver *rig.Client, id, approval string) {
		sender.Cancel(id).Result()
		wantEqual(t, "still listed", approvalOf(approver, id), "")
		wantDetail(t, decide(approver, approval, "approve", ""), http.StatusConflict, "no longer waits")
		s.receiver.AwaitLog(id, strings.Fields("task auth_required canceled"))
		wantEqual(t, "the calls", s.calls(t, id), "")
	})

	run("a bad request decides nothing", "put no", func(t *testing.T, sender, approver *rig.Client, id, approval string) {
		for _, unknown := range []string{"nonsense", id, "00000000-0000-0000-0000-000000000000_1"} {
			wantDetail(t, decide(approver, unknown, "approve", ""), http.StatusNotFound, "no such approval")
		}
		for _, body := range []string{`{"reason": 1}`, `{"reason": "` + strings.Repeat("x", 10_000) + `"}`} {
			wantDetail(t, decide(approver, approval, "approve", body), http.StatusBadRequest, "reason")
		}
		wantDetail(t, approver.Do(http.MethodGet, approvalsPath+"?page_token=nonsense", ""), http.StatusBadRequest, "page_token")
		wantDetail(t, approver.Do(http.MethodGet, approvalsPath+"?page_size=-1", ""), http.StatusBadRequest, "page_size")
		wantState(t, sender.Task(id), rig.AuthRequired)
	})

	s.run(t, "the wait times out", func(t *testing.T, sender *rig.Client) {
		id := sender.Start(s.errand("guarded-briefly", nil, "put no"))
		s.receiver.AwaitLog(id, strings.Fields("task auth_required rejected"))
		wantEqual(t, "the reason", wholeLog(sender, id)[2].Get("statusUpdate.status.message.parts.0.text").String(), "timed out: nobody approved the task")
		wantEqual(t, "the calls", s.calls(t, id), "")
	})
}

func TestApprovalsArePagedAndOutliveARestart(t *testing.T) {
	t.Parallel()
	s := newErrandScene(t)
	worker, carol := s.StartWorker(), s.StartAPIAs("service:carol", approverScope)
	wantEqual(t, "an empty list", listApprovals(carol.Client, "").Get("[approvals,next_page_token]").Raw, `[[],""]`)
	ids := make([]string, 7)
	for i := range ids {
		ids[i] = s.api.Start(s.errand("guarded", rig.Object{"number": i}, "put done"))
	}
	for _, process := range []*rig.Process{s.api.Process, carol.Process, worker} {
		process.Restart()
	}

	var listed []gjson.Result
	for token, pages := "", 0; pages == 0 || token != ""; pages++ {
		page := listApprovals(carol.Client, "?page_size=3&page_token="+url.QueryEscape(token))
		wantEqual(t, "the page's size", page.Get("approvals.#").Int(), int64(min(3, len(ids)-3*pages)))
		listed, token = append(listed, page.Get("approvals").Array()...), page.Get("next_page_token").String()
		// Deciding while paging must not shift the pages.
		decide(carol.Client, page.Get("approvals.0.id").String(), "approve", "").Result()
	}
	wantEqual(t, "approvals", len(listed), len(ids))
	for i, approval := range listed {
		wantEqual(t, "an approval", approval.Get("[task_id,principal,skill,input,message.parts.0.text]").Raw,
			fmt.Sprintf(`[%q,"service:alice","guarded",{"number":%d},"put done"]`, ids[i], i))
		wantEqual(t, "the days until it expires", int(approval.Get("expires_at").Time().Sub(approval.Get("since").Time()).Hours()/24+0.5), 7)
		if i%3 == 0 {
			s.api.AwaitState(ids[i], rig.Completed)
		} else {
			wantState(t, s.api.Task(ids[i]), rig.AuthRequired)
		}
	}
}
