// Command bench measures the real binaries, at their default settings, on a
// Postgres of its own with fsync on.
//
//	go run ./tests/bench [-scale 0.1] [workload...]
//
// With no workload named it runs all but soak and outpost. Each workload is one file here.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"

	"github.com/postrider/postrider/tests/rig"
)

type workload struct {
	name, about string
	measure     func(*run)
}

var workloads = []workload{
	{"tasks", "throughput of echo tasks, against a bare sign-and-POST loop", measureTasks},
	{"latency", "time from send to last callback at 50 tasks/s", measureLatency},
	{"streams", "cost of idle streams, and time from an emit to its subscriber", measureStreams},
	{"chunks", "cost of a task of many chunks, against one of a tenth as many", measureChunks},
	{"stored", "cost of GetTask and ListTasks as stored tasks grow", measureStored},
	{"slow", "time of a blocking echo while one worker holds 2,000 slow http actions", measureSlow},
	{"reports", "throughput of reports from detached tasks to their callbacks", measureReports},
	{"upstream", "time that Postrider adds to a blocking call of an instant agent", measureUpstream},
	{"isolation", "time from send to last callback while 10,000 other configs hang", measureIsolation},
	{"outage", "restart of delivery after an outage, with 100,000 events waiting", measureOutage},
	{"backlog", "throughput of 200,000 waiting events, against a bare sign-and-POST loop", measureBacklog},
	{"principals", "throughput with 1,000 principals on stored tokens, against one static token", measurePrincipals},
	{"growth", "throughput with 1,000,000 tasks stored, over 1,000 endpoints, and with a distant Postgres", measureGrowth},
	{"scale-out", "throughput to a slow receiver from 1, 2 and 4 workers", measureScaleOut},
	{"sizes", "median times of every operation, action and command, as sizes and counts grow", measureSizes},
	{"idle", "processor time of an api and a worker with nothing to do", measureIdle},
	{"operator", "time of each console page, list command and scrape with 1,000,000 tasks stored", measureOperator},
	{outpostName, "throughput and latency of a running Outpost, for comparison", measureOutpost},
	{soakName, "database size and throughput over a long run with short retention", measureSoak},
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == receiverCommand {
		if err := serveReceiver(os.Args[2]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	if len(os.Args) > 1 && agentRoles[os.Args[1]] != nil {
		serveAgent()
		return
	}
	scale := flag.Float64("scale", 1, "multiplies the size of each workload; below 1 only for a smoke run")
	flag.Usage = usage
	flag.Parse()
	chosen, ok := choose(flag.Args())
	if !ok || *scale <= 0 {
		usage()
		os.Exit(2)
	}
	if !measureAll(chosen, *scale) {
		os.Exit(1)
	}
}

func usage() {
	fmt.Fprintln(os.Stderr, "usage: go run ./tests/bench [-scale N] [workload...]")
	for _, w := range workloads {
		fmt.Fprintf(os.Stderr, "  %-10s %s\n", w.name, w.about)
	}
	flag.PrintDefaults()
}

func choose(names []string) (chosen []workload, ok bool) {
	if len(names) == 0 {
		return slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool { return w.name == soakName || w.name == outpostName }), true
	}
	for _, name := range names {
		i := slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })
		if i < 0 {
			fmt.Fprintf(os.Stderr, "there is no workload %q\n", name)
			return nil, false
		}
		chosen = append(chosen, workloads[i])
	}
	return chosen, true
}

func measureAll(chosen []workload, scale float64) (ok bool) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer rig.RemoveBinaries()
	fmt.Printf("%s/%s, %d cores, %s\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	for _, w := range chosen {
		fmt.Printf("\n%s: %s\n", w.name, w.about)
		before := stolen()
		if !perform(ctx, scale, w.measure) {
			return false
		}
		fmt.Printf("  (the host took %v of processor time meanwhile)\n", stolen()-before)
	}
	return true
}
