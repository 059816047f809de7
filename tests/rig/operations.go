package rig

import (
	"cmp"
	"crypto/rand"
	"maps"

	"github.com/tidwall/gjson"
)

// The built-in skills.
const (
	Echo   = "echo"
	Health = "cap:aip:server:health"
)

// The states of a task.
const (
	Submitted     = "TASK_STATE_SUBMITTED"
	Working       = "TASK_STATE_WORKING"
	InputRequired = "TASK_STATE_INPUT_REQUIRED"
	AuthRequired  = "TASK_STATE_AUTH_REQUIRED"
	Completed     = "TASK_STATE_COMPLETED"
	Failed        = "TASK_STATE_FAILED"
	Canceled      = "TASK_STATE_CANCELED"
	Rejected      = "TASK_STATE_REJECTED"
)

// Send describes a message. Its zero value is a blocking echo of "hello" under
// a new messageId.
type Send struct {
	MessageID, TaskID, ContextID string
	Skill                        string
	Input                        any    // the skill's explicit input
	Text                         string // the only part, unless Parts is set
	Parts                        any
	Metadata                     any    // of the message
	Push                         Object // an inline push config
	ReturnImmediately            bool
}

// Params returns the params of SendMessage, for a test to change or send.
func (s Send) Params() Object {
	message := Object{"messageId": cmp.Or(s.MessageID, rand.Text()), "role": "ROLE_USER", "parts": s.Parts}
	if s.Parts == nil {
		message["parts"] = []Object{{"text": cmp.Or(s.Text, "hello")}}
	}
	setIfGiven(message, "taskId", s.TaskID)
	setIfGiven(message, "contextId", s.ContextID)
	setIfGiven(message, "metadata", s.Metadata)

	aip := Object{"capability_id": cmp.Or(s.Skill, Echo)}
	setIfGiven(aip, "input", s.Input)

	configuration := Object{}
	setIfGiven(configuration, "returnImmediately", s.ReturnImmediately)
	if s.Push != nil {
		configuration["taskPushNotificationConfig"] = s.Push
	}
	return Object{"message": message, "metadata": Object{"aip": aip}, "configuration": configuration}
}

func setIfGiven(object Object, name string, value any) {
	switch value {
	case nil, "", false:
	default:
		object[name] = value
	}
}

// Send sends a message and returns its task. It stops the test on an error.
func (c *Client) Send(send Send) gjson.Result {
	c.t.Helper()
	return c.Call("SendMessage", send.Params()).Result().Get("task")
}

// Start sends a message without waiting for its action, and returns the task's id.
func (c *Client) Start(send Send) string {
	c.t.Helper()
	send.ReturnImmediately = true
	return c.Send(send).Get("id").String()
}

// Task returns a task as it is now.
func (c *Client) Task(id string) gjson.Result {
	c.t.Helper()
	return c.Call("GetTask", Object{"id": id}).Result()
}

// AwaitState waits until a task is in the state, and returns it.
func (c *Client) AwaitState(id, state string) (task gjson.Result) {
	c.t.Helper()
	Eventually(c.t, "task "+id+" is "+state, func() bool {
		task = c.Task(id)
		return task.Get("status.state").String() == state
	})
	return task
}

// Cancel asks to cancel a task.
func (c *Client) Cancel(id string) Reply {
	c.t.Helper()
	return c.Call("CancelTask", Object{"id": id})
}

// CreateConfig asks to add a push config to a task.
func (c *Client) CreateConfig(taskID string, config Object) Reply {
	c.t.Helper()
	return c.Call("CreateTaskPushNotificationConfig", With(config, Object{"taskId": taskID}))
}

// Configs returns the first page of a task's push configs.
func (c *Client) Configs(taskID string) []gjson.Result {
	c.t.Helper()
	return c.Call("ListTaskPushNotificationConfigs", Object{"taskId": taskID}).Result().Get("configs").Array()
}

// With returns a copy of object that also has the members of more.
func With(object, more Object) Object {
	merged := Object{}
	maps.Copy(merged, object)
	maps.Copy(merged, more)
	return merged
}
