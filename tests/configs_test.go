package tests

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

func TestPushConfigOperations(t *testing.T) {
	t.Parallel()
	_, api, receiver := startPair(t)

	onEachBinding(t, api, func(t *testing.T, client *rig.Client) {
		id := client.Send(rig.Send{}).Get("id").String()
		list := client.Call("ListTaskPushNotificationConfigs", rig.Object{"taskId": id}).Result()
		wantEqual(t, "an empty list", list.Get("configs").Raw, "[]")
		wantEqual(t, "its page token", list.Get("nextPageToken").Raw, `""`)

		config, key := rig.With(receiver.ConfigWith("t", "c"), rig.Object{"id": "mine"}), rig.Object{"taskId": id, "id": "mine"}
		created := client.CreateConfig(id, config).Result()
		wantEqual(t, "created", created.Get("[taskId,id,url,authentication.scheme]").Raw, fmt.Sprintf(`[%q,"mine",%q,"Bearer"]`, id, config["url"]))
		wantEqual(t, "created again", client.CreateConfig(id, config).Result().Raw, created.Raw)
		for _, change := range []rig.Object{{"url": receiver.URL + "/other"}, {"token": "other"}} {
			if reply := client.CreateConfig(id, rig.With(config, change)); reply.OK() || reply.Status >= 500 {
				t.Errorf("the same id with %v: want a conflict, got %s", change, reply)
			}
		}
		wantEqual(t, "read back", client.Call("GetTaskPushNotificationConfig", key).Result().Raw, created.Raw)
		wantEqual(t, "configs", len(client.Configs(id)), 1)

		for range 2 {
			client.Call("DeleteTaskPushNotificationConfig", key).Result()
		}
		client.Call("GetTaskPushNotificationConfig", key).Refused(rig.TaskNotFound)
		client.CreateConfig("no-such-task", config).Refused(rig.TaskNotFound)
	})
}

func TestAnInlineConfigIsListedUnderItsTask(t *testing.T) {
	t.Parallel()
	_, api, receiver := startPair(t)

	onEachBinding(t, api, func(t *testing.T, client *rig.Client) {
		id := client.Send(rig.Send{Skill: rig.Health, Push: receiver.Config()}).Get("id").String()
		wantDelivered(t, receiver, 0, id)
		configs := client.Configs(id)
		if len(configs) != 1 || configs[0].Get("taskId").String() != id || configs[0].Get("id").String() == "" {
			t.Errorf("want one config of task %s with an id, got %v", id, configs)
		}
	})
}

func TestEachCreateWithoutAnIDIsANewConfigUpToTheLimit(t *testing.T) {
	t.Parallel()
	const limit = 16
	_, api, receiver := startPair(t)
	id := api.Send(rig.Send{}).Get("id").String()

	rig.Concurrently(2*limit, 2*limit, func(int) {
		if reply := api.CreateConfig(id, receiver.Config()); !reply.OK() && !strings.Contains(reply.Body, "16") {
			t.Errorf("want success or an error that names the limit, got %s", reply)
		}
	})
	wantEqual(t, "configs", len(api.Configs(id)), limit)
	wantEqual(t, "distinct deliveries", len(receiver.Await(id, limit).Firsts()), limit)
}

func TestWithoutKeysPushIsNotSupported(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	push := func(api *rig.API) bool {
		return api.Do(http.MethodGet, "/.well-known/agent-card.json", "").Result().Get("capabilities.pushNotifications").Bool()
	}
	wantEqual(t, "the card with both keys", push(cluster.StartAPI()), true)
	config := cluster.NewReceiver().Config()

	for _, flag := range []string{"--callback-signing-seed-file", "--a2a-push-encryption-key-file"} {
		api := cluster.StartAPI(rig.Without(flag))
		wantEqual(t, "the card without "+flag, push(api), false)
		onEachBinding(t, api, func(_ *testing.T, client *rig.Client) {
			id := client.Start(rig.Send{})
			client.Call("SendMessage", rig.Send{Push: config}.Params()).Refused(rig.PushNotSupported)
			client.CreateConfig(id, config).Refused(rig.PushNotSupported)
			client.Call("ListTaskPushNotificationConfigs", rig.Object{"taskId": id}).Refused(rig.PushNotSupported)
			for _, operation := range []string{"GetTaskPushNotificationConfig", "DeleteTaskPushNotificationConfig"} {
				client.Call(operation, rig.Object{"taskId": id, "id": "any"}).Refused(rig.PushNotSupported)
			}
		})
	}
}
