package faults

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/postrider/postrider/tests/rig"
)

// Promise is the number of a promise in docs/architecture.md.
type Promise int

// The promises that are checked.
const (
	Durable Promise = iota + 1
	OneTask
	OneLog
	InOrder
	Fenced
	NoNeighbourEffects
)

// Violation is one way in which the records break a promise.
type Violation struct {
	Promise Promise
	// Task is nil for a stray.
	Task *Task
	What string
}

// String names the promise and the message.
func (v Violation) String() string {
	if v.Task == nil {
		return fmt.Sprintf("promise %d: %s", v.Promise, v.What)
	}
	return fmt.Sprintf("promise %d, message %s, task %v: %s", v.Promise, v.Task.MessageID, slices.Compact(slices.Clone(v.Task.IDs)), v.What)
}

// Verdict is what [Check] found.
type Verdict struct {
	Violations []Violation
	// Tasks counts the tasks by their last state.
	Tasks map[string]int
	// Events are those of all logs, and Reruns the starts after a task's first.
	Events, Reruns   int
	Configs, Deleted int
	// Callbacks are all requests. Refused ones got no 2xx, and Repeats carried
	// an event that the receiver had already acknowledged.
	Callbacks, Refused, Repeats int
}

// Check holds the records against the promises. It changes nothing and does no I/O.
func Check(records Records) Verdict {
	verdict := Verdict{Tasks: map[string]int{}}
	for _, id := range records.Strays {
		verdict.Violations = append(verdict.Violations, Violation{Promise: OneTask, What: "no reply named the stored task " + id})
	}
	for _, task := range records.Tasks {
		c := checker{Verdict: &verdict, task: task, records: &records}
		c.checkReplies()
		c.checkEnd(c.checkLog())
		for _, config := range task.Configs {
			c.checkDelivery(config)
			c.checkFences(config)
		}
	}
	return verdict
}

func terminal(state string) bool {
	return state == rig.Completed || state == rig.Failed || state == rig.Canceled || state == rig.Rejected
}

// fold returns the task that a consumer holds after these events.
func fold(log []Event) (view View) {
	for _, event := range log {
		view = view.after(event)
	}
	return view
}

func (v View) after(event Event) View {
	switch event.Kind {
	case Snapshot:
		return event.View
	case Status:
		v.State = event.State
	case Chunk:
		v.Run, v.Chunks = event.Run, event.Chunks
	}
	return v
}

type checker struct {
	*Verdict
	records *Records
	task    *Task
}

// want notes a violation unless ok, and returns ok.
func (c checker) want(ok bool, promise Promise, format string, args ...any) bool {
	if !ok {
		c.Violations = append(c.Violations, Violation{promise, c.task, fmt.Sprintf(format, args...)})
	}
	return ok
}

func (c checker) checkReplies() {
	task := c.task
	for _, surprise := range task.Surprises {
		c.want(false, Durable, "%s", surprise)
	}
	c.want(task.Final != nil, Durable, "the task is gone")
	c.want(len(slices.Compact(slices.Clone(task.IDs))) <= 1, OneTask, "a repeat got another task")
	c.want(task.Idempotent || len(task.Starts) <= 1, Fenced, "an action that is not idempotent started %d times", len(task.Starts))
	c.Reruns += max(0, len(task.Starts)-1)
}

// checkLog returns the task that the log folds to.
func (c checker) checkLog() View {
	c.Events += len(c.task.Log)
	var view View
	var superseded []string
	for i, event := range c.task.Log {
		ok := c.want(int(event.Seq) == i+1, OneLog, "event %d stands at place %d", event.Seq, i+1) &&
			c.want(i > 0 || event.Kind == Snapshot, OneLog, "the log does not begin with the task") &&
			c.want(!terminal(view.State), OneLog, "event %d follows the end", event.Seq)
		switch {
		case ok && event.Kind == Snapshot:
			ok = c.want(event.Chunks == 0, OneLog, "snapshot %d keeps an earlier run's output", event.Seq)
			superseded = append(superseded, view.Run)
		case ok && event.Kind == Chunk:
			current := (view.Chunks == 0 || event.Run == view.Run) && !slices.Contains(superseded, event.Run)
			ok = c.want(current, Fenced, "event %d is of run %s, which does not hold the task", event.Seq, event.Run) &&
				c.want(event.Chunks == view.Chunks+1, OneLog, "event %d is chunk %d, after chunk %d", event.Seq, event.Chunks, view.Chunks) &&
				c.want(slices.Contains(c.task.Starts, event.Run), OneLog, "event %d is of run %s, which is not this message's", event.Seq, event.Run)
		}
		if !ok {
			break // What follows would only echo it.
		}
		view = view.after(event)
	}
	return fold(c.task.Log)
}

func (c checker) checkEnd(view View) {
	task := c.task
	c.Tasks[view.State]++
	if !c.want(terminal(view.State), Durable, "the task was left unfinished: %+v", view) {
		return
	}
	c.want(task.Ended < c.records.Revived, NoNeighbourEffects, "the task ended only once the dead receiver was back")
	if task.Final != nil {
		c.want(*task.Final == view, OneLog, "GetTask gives %+v, and the log %+v", *task.Final, view)
		c.want(task.Stored == len(task.Log), OneLog, "%d events are stored, and the end is event %d", task.Stored, len(task.Log))
	}
	c.want(!task.CancelGranted || view.State == rig.Canceled, OneLog, "a cancel succeeded, but the task is %s", view.State)
	switch view.State {
	case rig.Completed:
		c.want(view.Chunks == task.Chunks, OneLog, "the task completed with %d of %d chunks", view.Chunks, task.Chunks)
	case rig.Canceled:
		c.want(task.CancelAsked, OneLog, "the task was canceled unasked")
	default:
		c.want(!task.Idempotent && task.Log[len(task.Log)-1].Unknown, Durable, "the task is %s, and no lost worker excuses it", view.State)
	}
}

// checkDelivery holds a config's arrivals against the log.
func (c checker) checkDelivery(config *Config) {
	c.Configs++
	c.Callbacks += len(config.Arrivals)
	log := c.task.Log
	var first Arrival
	var acked int32
	if len(config.Arrivals) > 0 {
		first = config.Arrivals[0]
	}
	if !config.Inline && first.Seq > 0 {
		acked = first.Seq - 1
		want := fold(log[:min(int(first.Seq), len(log))])
		c.want(config.Opening != nil && *config.Opening == want, OneLog, "config %s opened at %d with %+v, not %+v", config.ID, first.Seq, config.Opening, want)
	}
	start := acked + 1
	for _, a := range config.Arrivals {
		var body uint64
		if !config.Inline && a.Seq == start {
			body = first.Body
		} else if a.Seq >= 1 && int(a.Seq) <= len(log) {
			body = log[a.Seq-1].Body
		}
		switch {
		case a.Seq > acked+1 || a.Seq < start:
			c.want(false, InOrder, "config %s got event %d when %d was the last acknowledged", config.ID, a.Seq, acked)
		case a.Body != body:
			c.want(false, OneLog, "config %s got other bytes for event %d", config.ID, a.Seq)
		case a.Prefix != first.Prefix || a.Forged:
			c.want(false, InOrder, "config %s got event %d with a wrong webhook-id, signature or task", config.ID, a.Seq)
		case a.Seq <= acked:
			c.Repeats++
			continue
		case !a.Acked:
			c.Refused++
			continue
		default:
			acked = a.Seq
			if int(acked) == len(log) && !config.Doomed && config.Deleted == 0 {
				c.want(a.At < c.records.Revived, NoNeighbourEffects, "config %s got its last event only once the dead receiver was back", config.ID)
			}
			continue
		}
		return
	}
	if config.Deleted > 0 {
		c.Deleted++
	} else {
		c.want(int(acked) >= len(log), InOrder, "config %s lost events %d to %d", config.ID, acked+1, len(log))
	}
}

// checkFences bounds the repeats. A holder sends an event only after it has
// committed the one before under its fence, and the next holder starts from that
// commit. So, in the order of fences, numbers never fall, and only the event at
// a change of holder comes twice. This holds however late a request arrives.
func (c checker) checkFences(config *Config) {
	arrivals := slices.SortedFunc(slices.Values(config.Arrivals), func(a, b Arrival) int {
		return cmp.Or(cmp.Compare(a.Fence, b.Fence), cmp.Compare(a.Seq, b.Seq))
	})
	for i := 1; i < len(arrivals); i++ {
		a, b := arrivals[i-1], arrivals[i]
		switch {
		case b.Seq < a.Seq:
			c.want(false, Fenced, "config %s got event %d under fence %d, but %d under fence %d", config.ID, a.Seq, a.Fence, b.Seq, b.Fence)
		case a.Fence == b.Fence && a.Seq == b.Seq:
			c.want(false, Fenced, "config %s got event %d twice under fence %d", config.ID, a.Seq, a.Fence)
		case a.Fence == b.Fence && config.Deleted > 0 && a.At > config.Deleted:
			c.want(false, InOrder, "config %s got events %d and %d after it was deleted", config.ID, a.Seq, b.Seq)
		default:
			continue
		}
		return
	}
}
