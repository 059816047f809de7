package main

import (
	"context"
	"crypto/rand"
	"math"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/postrider/postrider/tests/rig"
)

// binding is the official client on one transport. Its times include that client's own encoding.
type binding struct {
	name      string
	transport a2aclient.FactoryOption
	lists     bool // A2A 0.3 has no ListTasks.
}

var bindings = []binding{
	{"JSON-RPC", a2aclient.WithJSONRPCTransport(nil), true},
	{"HTTP+JSON", a2aclient.WithRESTTransport(nil), true},
	{"gRPC", a2agrpc.WithGRPCTransport(grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32))), true},
	{"0.3", a2av0.WithJSONRPCTransport(a2av0.JSONRPCTransportConfig{}), false},
}

func (s *survey) tabulateOperations() {
	card, err := agentcard.DefaultResolver.Resolve(s.ctx, s.api.URL())
	rig.Check(s, err)
	ctx := a2aclient.AttachServiceParams(s.ctx, a2aclient.ServiceParams{"authorization": {"Bearer " + s.cluster.Token}})
	for _, size := range messageSizes {
		t := &table{cells: map[[2]string][]float64{}}
		for _, b := range bindings {
			client, err := a2aclient.NewFromCard(ctx, card, a2aclient.WithDefaultsDisabled(), b.transport)
			rig.Check(s, err)
			t.columns = append(t.columns, b.name)
			for range s.size(size.rounds) {
				calls := sdkCalls{s, b, client, column{t, b.name}, randomText(size.n)}
				calls.timeEchoes(ctx)
				calls.timeWaitingTask(ctx)
			}
			rig.Check(s, client.Destroy())
		}
		s.printTable("official Go client, "+size.name, t)
	}
}

// sdkCalls is one round of every operation.
type sdkCalls struct {
	*survey
	binding binding
	sdk     *a2aclient.Client
	column  column
	text    string
}

// check times a call, which must succeed and report that its answer is right.
func (c sdkCalls) check(operation string, call func() (right bool, err error)) {
	c.column.time(operation, func() {
		if right, err := call(); err != nil || !right {
			c.Fatalf("%s over %s, at %d bytes, had no right answer: %v", operation, c.binding.name, len(c.text), err)
		}
	})
}

func (c sdkCalls) request(skill string) *a2a.SendMessageRequest {
	message := a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(c.text))
	message.ContextID = rand.Text()
	return &a2a.SendMessageRequest{
		Message: message, Config: &a2a.SendMessageConfig{}, Metadata: rig.Object{"aip": rig.Object{"capability_id": skill}},
	}
}

func (c sdkCalls) holdsText(task *a2a.Task) bool {
	return task != nil && len(task.History) > 0 && task.History[0].Parts[0].Text() == c.text
}

func (c sdkCalls) timeEchoes(ctx context.Context) {
	c.check("SendMessage", func() (bool, error) {
		result, err := c.sdk.SendMessage(ctx, c.request(rig.Echo))
		task, _ := result.(*a2a.Task)
		return c.holdsText(task) && task.Status.State == a2a.TaskStateCompleted, err
	})
	c.check("SendStreamingMessage", func() (echoed bool, _ error) {
		for event, err := range c.sdk.SendStreamingMessage(ctx, c.request(rig.Echo)) {
			if err != nil {
				return false, err
			}
			if update, ok := event.(*a2a.TaskArtifactUpdateEvent); ok {
				echoed = update.Artifact.Parts[0].Text() == c.text
			}
		}
		return echoed, nil
	})
}

// timeWaitingTask runs the other operations on a task that holds the text once, and waits for input.
func (c sdkCalls) timeWaitingTask(ctx context.Context) {
	contextID := rand.Text()
	waiting, _ := c.timeCall(c.client, "SendMessage", rig.Send{Skill: askSkill, Text: c.text, ContextID: contextID}.Params())
	id := a2a.TaskID(waiting.Get("task.id").String())
	c.check("GetTask", func() (bool, error) {
		task, err := c.sdk.GetTask(ctx, &a2a.GetTaskRequest{ID: id})
		return c.holdsText(task), err
	})
	if c.binding.lists {
		c.check("ListTasks, of one", func() (bool, error) {
			page, err := c.sdk.ListTasks(ctx, &a2a.ListTasksRequest{ContextID: contextID, PageSize: pageSize})
			return err == nil && len(page.Tasks) == 1 && page.Tasks[0].ID == id, err
		})
	}
	c.check("SubscribeToTask, first event", func() (bool, error) {
		for event, err := range c.sdk.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: id}) {
			task, _ := event.(*a2a.Task)
			return c.holdsText(task), err
		}
		return false, nil
	})
	c.check("CancelTask", func() (bool, error) {
		task, err := c.sdk.CancelTask(ctx, &a2a.CancelTaskRequest{ID: id})
		return err == nil && task.Status.State == a2a.TaskStateCanceled, err
	})
	c.check("GetExtendedAgentCard", func() (bool, error) {
		card, err := c.sdk.GetExtendedAgentCard(ctx, &a2a.GetExtendedAgentCardRequest{})
		return err == nil && len(card.Skills) > 0, err
	})
	c.timeConfigs(ctx, id)
}

// timeConfigs points its config at a path that keeps no tally.
func (c sdkCalls) timeConfigs(ctx context.Context, task a2a.TaskID) {
	const id = "config"
	c.check("create a push config", func() (bool, error) {
		config, err := c.sdk.CreateTaskPushConfig(ctx, &a2a.PushConfig{TaskID: task, ID: id, URL: c.receiver.URL() + "/origins", Token: pushToken})
		return err == nil && config.ID == id, err
	})
	c.check("get a push config", func() (bool, error) {
		config, err := c.sdk.GetTaskPushConfig(ctx, &a2a.GetTaskPushConfigRequest{TaskID: task, ID: id})
		return err == nil && config.ID == id, err
	})
	c.check("list push configs", func() (bool, error) {
		configs, err := c.sdk.ListTaskPushConfigs(ctx, &a2a.ListTaskPushConfigRequest{TaskID: task})
		return len(configs) == 1, err
	})
	c.check("delete a push config", func() (bool, error) {
		return true, c.sdk.DeleteTaskPushConfig(ctx, &a2a.DeleteTaskPushConfigRequest{TaskID: task, ID: id})
	})
}
