package server

import "runtime"

// heapFloor counts toward the collector's goal, but is never touched. A busy
// process keeps only a few MiB alive, so without it Go would collect a hundred
// times a second. A higher GOGC would also multiply a heap that is large.
const heapFloor = 4 << 20

func raiseHeapGoal() (release func()) {
	ballast := make([]byte, heapFloor)
	return func() { runtime.KeepAlive(ballast) }
}
