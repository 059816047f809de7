package faults

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postrider/postrider/tests/rig"
)

// sound returns the records of a task that lost a worker and kept every promise.
// Its inline config had a refusal, a repeat, and a frozen worker's late request.
func sound() Records {
	log := []Event{
		{Kind: Snapshot, View: View{State: rig.Submitted}},
		{Kind: Status, View: View{State: rig.Working}},
		{Kind: Chunk, View: View{Run: "a", Chunks: 1}},
		{Kind: Snapshot, View: View{State: rig.Working}},
		{Kind: Chunk, View: View{Run: "b", Chunks: 1}},
		{Kind: Chunk, View: View{Run: "b", Chunks: 2}},
		{Kind: Status, View: View{State: rig.Completed}},
	}
	for i := range log {
		log[i].Seq, log[i].Body = int32(i+1), uint64(i+1)
	}
	inline := arrivals(1, 1, 2, 1, 2, 2, 3, 2, 3, 3, 4, 3, 5, 4, 6, 4, 5, 3, 7, 4)
	inline[1].Acked = false
	added := arrivals(5, 1, 6, 1, 7, 1)
	added[0].Body = 99
	return Records{Revived: time.Minute, Tasks: []*Task{{
		MessageID: "m", Idempotent: true, Chunks: 2, IDs: []string{"t", "t"}, Starts: []string{"a", "b"},
		Log: log, Ended: time.Second, Stored: len(log), Final: &View{rig.Completed, "b", 2},
		Configs: []*Config{
			{ID: "inline", Inline: true, Arrivals: inline},
			{ID: "added", Opening: &View{rig.Working, "b", 1}, Arrivals: added},
			{ID: "deleted", Inline: true, Deleted: 1, Arrivals: arrivals(1, 1, 2, 1)},
		},
	}}}
}

// arrivals makes acknowledged ones from pairs of an event's number and a fence.
func arrivals(pairs ...int32) (all []Arrival) {
	for pair := range slices.Chunk(pairs, 2) {
		all = append(all, Arrival{At: time.Duration(len(all) + 1), Seq: pair[0], Fence: pair[1], Body: uint64(pair[0]), Acked: true})
	}
	return all
}

func TestSoundRecordsPassAndAreCounted(t *testing.T) {
	v := Check(sound())
	if len(v.Violations) > 0 {
		t.Errorf("want no violation, got %v", v.Violations)
	}
	got := []int{v.Tasks[rig.Completed], v.Events, v.Reruns, v.Configs, v.Deleted, v.Callbacks, v.Refused, v.Repeats}
	if want := []int{1, 7, 1, 3, 1, 15, 1, 2}; !slices.Equal(got, want) {
		t.Errorf("want the counts %v, got %v", want, got)
	}
}

func TestEachBreachIsFound(t *testing.T) {
	deliver := func(pairs ...int32) func(*Task) {
		return func(task *Task) { task.Configs[0].Arrivals = arrivals(pairs...) }
	}
	endAs := func(state string) func(*Task) {
		return func(task *Task) { task.Log[6].State, task.Final.State = state, state }
	}
	for _, breach := range []struct {
		promise Promise
		words   string
		commit  func(*Task)
	}{
		{Durable, "is gone", func(task *Task) { task.Final = nil }},
		{Durable, "HTTP 500", func(task *Task) { task.Surprises = []string{"HTTP 500"} }},
		{Durable, "unfinished", func(task *Task) { task.Log = task.Log[:6] }},
		{Durable, "no lost worker excuses", endAs(rig.Failed)},
		{OneTask, "another task", func(task *Task) { task.IDs[1] = "u" }},
		{OneLog, "stands at place", func(task *Task) { task.Log[2].Seq = 4 }},
		{OneLog, "does not begin", func(task *Task) { task.Log[0].Kind = Status }},
		{OneLog, "follows the end", func(task *Task) { task.Log[1].State = rig.Canceled }},
		{OneLog, "8 events are stored", func(task *Task) { task.Stored++ }},
		{OneLog, "earlier run's output", func(task *Task) { task.Log[3].Chunks = 1 }},
		{OneLog, "after chunk 1", func(task *Task) { task.Log[5].Chunks = 1 }},
		{OneLog, "not this message's", func(task *Task) { task.Starts = []string{"a"} }},
		{OneLog, "2 of 3 chunks", func(task *Task) { task.Chunks = 3 }},
		{OneLog, "GetTask gives", func(task *Task) { task.Final.Chunks = -1 }},
		{OneLog, "a cancel succeeded", func(task *Task) { task.CancelAsked, task.CancelGranted = true, true }},
		{OneLog, "unasked", endAs(rig.Canceled)},
		{OneLog, "other bytes for event 2", func(task *Task) { task.Configs[0].Arrivals[2].Body = 0 }},
		{OneLog, "opened at 5", func(task *Task) { task.Configs[1].Opening.Chunks = 2 }},
		{InOrder, "event 2 when 0", deliver(2, 1)},
		{InOrder, "event 3 when 1", deliver(1, 1, 3, 1, 2, 1)},
		{InOrder, "event 3 when 1", func(task *Task) { task.Configs[0].Arrivals[2].Acked = false }},
		{InOrder, "lost events 3 to 7", deliver(1, 1, 2, 1)},
		{InOrder, "lost events 1 to 7", func(task *Task) { task.Configs[1].Arrivals, task.Configs[1].Opening = nil, nil }},
		{InOrder, "wrong webhook-id", func(task *Task) { task.Configs[0].Arrivals[4].Prefix = 1 }},
		{InOrder, "signature", func(task *Task) { task.Configs[0].Arrivals[4].Forged = true }},
		{InOrder, "after it was deleted", func(task *Task) { task.Configs[2].Arrivals = arrivals(1, 1, 2, 1, 3, 1) }},
		{Fenced, "started 2 times", func(task *Task) { task.Idempotent = false }},
		{Fenced, "event 5 is of run a", func(task *Task) { task.Log[4].Run = "a" }},
		{Fenced, "event 6 is of run c", func(task *Task) { task.Log[5].Run = "c" }},
		{Fenced, "but 1 under fence 2", deliver(1, 1, 2, 1, 1, 2, 2, 2)},
		{Fenced, "event 3 under fence 1", deliver(1, 1, 2, 2, 2, 1, 3, 1)},
		{Fenced, "twice under fence 1", deliver(1, 1, 1, 1)},
		{NoNeighbourEffects, "the task ended only", func(task *Task) { task.Ended = time.Hour }},
		{NoNeighbourEffects, "its last event only", func(task *Task) { task.Configs[1].Arrivals[2].At = time.Hour }},
	} {
		t.Run(breach.words, func(t *testing.T) {
			records := sound()
			breach.commit(records.Tasks[0])
			found := Check(records).Violations
			if !slices.ContainsFunc(found, func(v Violation) bool { return v.Promise == breach.promise && strings.Contains(v.What, breach.words) }) {
				t.Errorf("want promise %d broken, got %v", breach.promise, found)
			}
		})
	}
}

func TestATaskThatNoReplyNamedIsASecondTask(t *testing.T) {
	if found := Check(Records{Strays: []string{"u"}}).Violations; len(found) != 1 || found[0].Promise != OneTask {
		t.Errorf("want promise 2 broken, got %v", found)
	}
}
