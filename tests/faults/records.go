// Package faults runs two apis and three workers under load while it kills,
// freezes and cuts them off, crashes their Postgres and breaks their receivers.
// [Check] then holds what clients and receivers saw against promises 1 to 6 of
// docs/architecture.md.
//
// A short run is part of the tests. This is the long one:
//
//	go test ./tests/faults -run TestPromisesHoldUnderFaults -v -timeout 30m \
//	    -faults.events=1000000 -faults.count=200 -faults.seed=1
//
// The seed fixes the faults, their order and lengths, and each message's plan.
// It cannot fix what the processes are doing when a fault strikes.
package faults

import "time"

// Records is all that was seen in one run. Times count from its start.
type Records struct {
	Tasks []*Task
	// Strays are the ids of stored tasks that no reply named.
	Strays []string
	// Revived is when the receiver that was dead all along came back, which it
	// does only once the run no longer waits for anything else.
	Revived time.Duration
}

// Task is what became of one messageId.
type Task struct {
	MessageID  string
	Idempotent bool
	// Chunks is the length of a whole run's output.
	Chunks int
	// IDs has the task id of each reply to the message and its repeats.
	IDs []string
	// Starts names each run that an executor began.
	Starts []string
	// CancelAsked is set once a cancel was sent, and CancelGranted if it succeeded.
	CancelAsked, CancelGranted bool
	// Log is what streams gave, and Ended when they gave a terminal event.
	Log   []Event
	Ended time.Duration
	// Final is GetTask's answer after the last fault, or nil if it found no task.
	Final *View
	// Stored counts the task's events in Postgres after the last fault.
	Stored  int
	Configs []*Config
	// Surprises are replies that no promise allows.
	Surprises []string
}

// Kind says what an event is.
type Kind uint8

// The kinds of event.
const (
	Snapshot Kind = iota + 1
	Status
	Chunk
)

// Event is one event of a log.
type Event struct {
	Seq  int32
	Kind Kind
	// Unknown is set if a status says that the action's outcome is unknown.
	Unknown bool
	// Body is a hash of the bytes.
	Body uint64
	// View is a snapshot's whole task, a status's state, or the output that a chunk ends.
	View
}

// View is a task as a consumer holds it.
type View struct {
	State string
	// Run made the output, which is its first Chunks chunks. Chunks is -1 for any other output.
	Run    string
	Chunks int
}

// Config is one push config, and what its receiver got.
type Config struct {
	ID string
	// Inline configs came with the message. Others were added later.
	Inline bool
	// Doomed configs point at the dead receiver.
	Doomed bool
	// Deleted is when a delete returned, or 0.
	Deleted time.Duration
	// Opening is the task in the first callback, if that was a snapshot.
	Opening *View
	// Arrivals are in the order in which the receiver took them.
	Arrivals []Arrival
}

// Arrival is one request that reached a receiver.
type Arrival struct {
	At         time.Duration
	Seq, Fence int32
	// Body and Prefix are hashes: of the bytes, and of the webhook-id less "_" and Seq.
	Body, Prefix uint64
	// Acked is set if the receiver answered 2xx, whether or not the sender heard it.
	Acked bool
	// Forged is set if the signature, or the task that the body names, was wrong.
	Forged bool
}
