// Package spawn starts short jobs on goroutines that have run one before. A new
// goroutine grows its stack several times on its way into pgx or JSON, which
// took a twentieth of a busy worker's time.
package spawn

import "time"

// linger is how long a goroutine waits for another job.
const linger = time.Second

var idle = make(chan func())

// Go is the go statement: job starts at once, however many are running.
func Go(job func()) {
	select {
	case idle <- job:
	default:
		go work(job)
	}
}

func work(job func()) {
	job()
	for timeout := time.NewTimer(linger); ; timeout.Reset(linger) {
		select {
		case job = <-idle:
			job()
		case <-timeout.C:
			return
		}
	}
}
