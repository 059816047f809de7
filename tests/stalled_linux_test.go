package tests

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

func TestASubscriberThatStopsReadingIsDropped(t *testing.T) {
	t.Parallel()
	const chunks, chunkSize, subscribers = 400, 100_000, 10
	s, gate := newReplicaScene(t), rig.NewGate(t)
	id := s.a.Start(rig.Steps(gate.Step, fmt.Sprint("chunks ", chunks, " ", chunkSize)))
	var stalled []*rig.Stream
	for range subscribers {
		stalled = append(stalled, s.b.After(0).Subscribe(id))
	}
	before := residentBytes(t, s.b.Process)
	gate.Open()
	wantEqual(t, "events for one who reads", len(wholeLog(s.a.Client, id)), chunks+3)

	var peak int
	rig.Eventually(t, "the api has hung up", func() bool {
		peak = max(peak, residentBytes(t, s.b.Process))
		return connectionsTo(t, s.b.URL()) == 0
	})
	if grown, owed := peak-before, subscribers*chunks*chunkSize; grown > owed/4 {
		t.Errorf("the api grew by %d bytes while it owed %d", grown, owed)
	}

	var last rig.Event
	event, err := stalled[0].Next()
	for ; err == nil; event, err = stalled[0].Next() {
		last = event
	}
	if errors.Is(err, io.EOF) {
		t.Errorf("a dropped stream ended cleanly, after event %d", last.ID)
	}
	wantEqual(t, "events on resuming", len(s.b.After(last.ID).Subscribe(id).Rest()), chunks+3-last.ID)
}

func residentBytes(t *testing.T, process *rig.Process) int {
	t.Helper()
	output, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", process.PID()))
	rig.Check(t, err)
	pages, err := strconv.Atoi(strings.Fields(string(output))[1])
	rig.Check(t, err)
	return pages * os.Getpagesize()
}

// connectionsTo counts the connections that the server at url holds established.
func connectionsTo(t *testing.T, url string) int {
	t.Helper()
	port, err := strconv.Atoi(url[strings.LastIndex(url, ":")+1:])
	rig.Check(t, err)
	table, err := os.ReadFile("/proc/net/tcp")
	rig.Check(t, err)
	return len(regexp.MustCompile(fmt.Sprintf(`: 0100007F:%04X \S+ 01 `, port)).FindAll(table, -1))
}
