package tests

import (
	"net/http"
	"strings"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

type operationCall struct {
	name   string
	writes bool
	params rig.Object
}

// callsOnATask has each operation that names a task and its config "config".
func callsOnATask(id string, receiver *rig.Receiver) []operationCall {
	key := rig.Object{"taskId": id, "id": "config"}
	return []operationCall{
		{"GetTask", false, rig.Object{"id": id}},
		{"GetTaskPushNotificationConfig", false, key},
		{"ListTaskPushNotificationConfigs", false, rig.Object{"taskId": id}},
		{"CreateTaskPushNotificationConfig", true, rig.With(receiver.Config(), rig.Object{"taskId": id})},
		{"DeleteTaskPushNotificationConfig", true, key},
	}
}

func TestEveryOperationNeedsTheTokenAndItsScope(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	api, receiver := cluster.StartAPI(), cluster.NewReceiver()
	reader, writer := cluster.StartAPI("--native-principal-scope=action:read"), cluster.StartAPI("--native-principal-scope=action:write")
	id := api.Start(rig.Send{Push: rig.With(receiver.Config(), rig.Object{"id": "config"})})
	calls := append(callsOnATask(id, receiver), operationCall{"SendMessage", true, rig.Send{ReturnImmediately: true}.Params()})

	for _, binding := range rig.Bindings {
		for _, call := range calls {
			for _, header := range []string{"", "Bearer", "Bearer wrong", "Bearer " + cluster.Token[1:], "Bearer " + cluster.Token + "x", "Basic " + cluster.Token} {
				reply := api.Over(t, binding).WithHeader("Authorization", header).Call(call.name, call.params)
				wantEqual(t, call.name+" with the credential "+header, reply.Status, http.StatusUnauthorized)
			}
			lacking, scope := writer, "action:read"
			if call.writes {
				lacking, scope = reader, "action:write"
			} else {
				reader.Over(t, binding).Call(call.name, call.params).Result()
			}
			if reply := lacking.Over(t, binding).Call(call.name, call.params); reply.OK() || !strings.Contains(reply.Body, scope) {
				t.Errorf("%s: want a refusal that names %s, got %s", call.name, scope, reply)
			}
		}
	}
	wantEqual(t, "tasks", cluster.Count("tasks"), 1)
	wantEqual(t, "configs", len(api.Configs(id)), 1)
}

func TestAnotherPrincipalsTaskDoesNotExist(t *testing.T) {
	t.Parallel()
	cluster, alice, receiver := startPair(t)
	bob := cluster.StartAPIAs("service:bob")
	ask := func() (replies []rig.Reply) {
		for _, binding := range rig.Bindings {
			for _, call := range callsOnATask("hers", receiver) {
				replies = append(replies, bob.Over(t, binding).Call(call.name, rig.With(call.params, rig.Object{"tenant": cluster.Principal})))
			}
		}
		return replies
	}

	before := ask()
	alice.Send(rig.Send{TaskID: "hers", Push: rig.With(receiver.Config(), rig.Object{"id": "config"})})
	for i, reply := range ask() {
		reply.Refused(rig.TaskNotFound)
		wantEqual(t, "the reply once her task exists", reply.Body, before[i].Body)
	}
	wantEqual(t, "her configs", len(alice.Configs("hers")), 1)
}

func TestPrincipalsWithTheSameIDsShareNothing(t *testing.T) {
	t.Parallel()
	cluster, alice, hers := startPair(t)
	bob, his := cluster.StartAPIAs("service:bob"), cluster.NewReceiverFor("service:bob")

	actionIDs := map[string]bool{}
	for api, receiver := range map[*rig.API]*rig.Receiver{alice: hers, bob: his} {
		config := rig.With(receiver.Config(), rig.Object{"id": "same"})
		task := api.Send(rig.Send{MessageID: "same", TaskID: "same", ContextID: "same", Text: receiver.URL, Push: config})
		wantEqual(t, "the artifact", task.Get("artifacts.0.parts.0.text").String(), receiver.URL)
		wantDelivered(t, receiver, 0, "same")
		wantEqual(t, "the artifact pushed", receiver.Of("same")[2].Get("artifactUpdate.artifact.parts.0.text").String(), receiver.URL)
		actionIDs[task.Get("metadata.aip.action_id").String()] = true
	}
	wantEqual(t, "distinct action ids", len(actionIDs), 2)
}

func TestAnotherPrincipalsCallbacksDoNotVerify(t *testing.T) {
	t.Parallel()
	cluster, _, hers := startPair(t)
	hers.ExpectInvalid()

	for _, callback := range hers.AwaitEnd(cluster.StartAPIAs("service:bob").Start(rig.Send{Push: hers.Config()})) {
		if callback.Invalid == nil {
			t.Errorf("his callback %s verified at her receiver", callback)
		}
	}
}
