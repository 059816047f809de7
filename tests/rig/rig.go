// Package rig runs Postrider's real binaries for tests and benchmarks.
//
// A test makes a [Cluster], starts processes in it and talks to them as a user
// would:
//
//	cluster := rig.New(t)
//	api, receiver := cluster.StartAPI(), cluster.NewReceiver()
//	cluster.StartWorker()
//	id := api.Start(rig.Send{Text: "hello", Push: receiver.Config()})
//	receiver.AwaitEnd(id)
//
// Everything is stopped and removed when the test ends. A failed test prints
// the logs of its processes.
package rig

import (
	"flag"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/postrider/postrider/internal/pgtest"
)

// Patience bounds every wait. It is long because it only matters when a test
// is about to fail, and the machine may be busy.
const Patience = 90 * time.Second

// T is the part of [testing.TB] that the rig needs, so that a program that is
// not a test can use the rig too.
type T interface {
	Helper()
	Cleanup(func())
	TempDir() string
	Failed() bool
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Object is a JSON object to send. A jsontext.Value inside it goes out as it is.
type Object = map[string]any

// Main runs the tests of a package that uses the rig, with a Postgres for
// them. Call it from TestMain and exit with its result.
func Main(m *testing.M) int {
	// These tests mostly wait, so more run at once than there are cores. A
	// -parallel on the command line is read later, and wins.
	_ = flag.Set("test.parallel", "10") // the testing package has defined it
	defer RemoveBinaries()
	return pgtest.Main(m)
}

// Eventually waits until done reports true, and stops the test if that takes
// longer than [Patience]. what completes the sentence "waiting until …".
func Eventually(t T, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up after %s of waiting until %s", Patience, what)
		}
		time.Sleep(pause)
	}
}

// Concurrently calls do(0) to do(n-1) from width goroutines, and waits for
// them. A call that fails the test fatally ends only its own goroutine.
func Concurrently(n, width int, do func(i int)) {
	next := make(chan int, n)
	for i := range n {
		next <- i
	}
	close(next)
	var group sync.WaitGroup
	for range width {
		group.Go(func() {
			for i := range next {
				do(i)
			}
		})
	}
	group.Wait()
}

// WriteFile puts content in a new owner-only file, and returns its path.
func WriteFile(t T, content string) string {
	t.Helper()
	file, err := os.CreateTemp(t.TempDir(), "")
	Check(t, err)
	_, err = file.WriteString(content)
	Check(t, err)
	Check(t, file.Close())
	return file.Name()
}

// Check stops the test if err is not nil.
func Check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
