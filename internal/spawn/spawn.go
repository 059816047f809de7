// Package spawn starts short jobs on goroutines that have run one before. A new
// goroutine grows its stack several times on its way into pgx or JSON, which
// took a twentieth of a busy worker's time.
package spawn

import "sync/atomic"

// mostIdle bounds the goroutines, and so the stacks, that wait for another job.
const mostIdle = 128

var (
	idle    = make(chan func())
	waiting atomic.Int32
)

// Go is the go statement: job starts at once, however many are running.
func Go(job func()) {
	select {
	case idle <- job:
	default:
		go work(job)
	}
}

func work(job func()) {
	for job(); waiting.Add(1) <= mostIdle; job() {
		job = <-idle
		waiting.Add(-1)
	}
	waiting.Add(-1)
}
