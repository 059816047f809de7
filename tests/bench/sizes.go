package main

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/postrider/postrider/tests/rig"
)

const upstreamSkill = "upstream"

// A load is one column of a table: a size or a count, and how often it is timed.
type load struct {
	name      string
	n, rounds int
}

var messageSizes = []load{{"200 B", 200, 15}, {"64 KiB", 64 << 10, 9}, {"5 MiB", 5 << 20, 3}}

// survey is a stage with every binding, every kind of action, rooms and the console.
type survey struct {
	*stage
	client  *connection
	console consoleSession
}

// measureSizes looks for what grows faster than its input, or costs far more than its siblings.
func measureSizes(r *run) {
	s := newSurvey(r)
	r.report("load", "one client; medians in ms, of 15, 9 and 3 rounds as the size grows")
	s.tabulateOperations()
	s.tabulateActions()
	s.tabulateRooms()
	s.tabulateCounts()
}

func newSurvey(r *run) *survey {
	service := httptest.NewServer(http.HandlerFunc(answerWithParts))
	r.Cleanup(service.Close)
	skills := fmt.Sprintf("skills: [{id: echo, go: echo, idempotent: true}, {id: %s, go: %[1]s}, {id: %s, go: %[2]s}, {id: %s, http: {url: %q}}, {id: %s, a2a: {url: %q}}]",
		askSkill, scatterSkill, serviceSkill, service.URL, upstreamSkill, serveUpstream(r, http.HandlerFunc(streamParts)))
	s, token := newCluster(r, "--rooms", "--actions="+rig.WriteFile(r, skills)), rand.Text()+rand.Text()
	s.api = s.cluster.Connect(s.cluster.Launch("./tests/bench "+agentAPICommand,
		"--grpc-bind=127.0.0.1:0", "--admin-bind=127.0.0.1:0", "--console-token-file="+rig.WriteFile(r, token)))
	s.worker = s.cluster.Launch("./tests/bench " + agentWorkerCommand).AwaitReady()
	return &survey{stage: s.startReceiver(), client: s.dial(s.api.URL()), console: s.logIn(token)}
}

// A table holds milliseconds by row and column, and keeps both in the order of first use.
type table struct {
	rows, columns []string
	cells         map[[2]string][]float64
}

// A column takes the times of one load.
type column struct {
	*table
	name string
}

func (c column) add(row string, milliseconds float64) {
	if !slices.Contains(c.rows, row) {
		c.rows = append(c.rows, row)
	}
	cell := [2]string{row, c.name}
	c.cells[cell] = append(c.cells[cell], milliseconds)
}

func (c column) time(row string, do func()) {
	start := time.Now()
	do()
	c.add(row, millisecondsSince(start))
}

// tabulate prepares each load, runs the round that this returns, and prints the medians.
func (r *run) tabulate(title string, loads []load, prepare func(n int) (round func(column))) {
	t := &table{cells: map[[2]string][]float64{}}
	for _, l := range loads {
		t.columns = append(t.columns, l.name)
		round := prepare(l.n)
		for range r.size(l.rounds) {
			round(column{t, l.name})
		}
	}
	r.printTable(title, t)
}

func (r *run) printTable(title string, t *table) {
	out := tabwriter.NewWriter(os.Stdout, 9, 0, 2, ' ', tabwriter.AlignRight)
	line := func(name string, cells []string) { fmt.Fprintf(out, "%-40s\t%s\t\n", name, strings.Join(cells, "\t")) }
	_, _ = io.WriteString(out, "\n") // Flush reports the error.
	line(title, t.columns)
	for _, row := range t.rows {
		cells := slices.Repeat([]string{"-"}, len(t.columns))
		for i, name := range t.columns {
			if times := t.cells[[2]string{row, name}]; times != nil {
				cells[i] = fmt.Sprintf("%.1f", percentile(times, 50))
			}
		}
		line("  "+row, cells)
	}
	rig.Check(r, out.Flush())
}
