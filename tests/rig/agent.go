package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Agent is the skill of tests/agent. It does what a message's text says, as in
// "say reading; chunks 100; ask which one?"; tests/agent/script.go has the steps.
const Agent = "script"

// WithAgent makes the apis and workers started from now on those of
// tests/agent, which have the skill [Agent] in place of [Echo].
func (c *Cluster) WithAgent() *Cluster {
	c.program = "./tests/agent "
	return c
}

// Steps is a message to [Agent] with these steps.
func Steps(steps ...string) Send { return Send{Skill: Agent, Text: strings.Join(steps, "; ")} }

// Gate is a place where runs of [Agent] pause until the test lets them go on.
type Gate struct {
	// Step is the script's step that waits at the gate.
	Step string

	t    T
	path string
}

// NewGate returns a closed gate.
func NewGate(t T) *Gate {
	path := filepath.Join(t.TempDir(), "gate")
	return &Gate{Step: "wait " + path, t: t, path: path}
}

// Open lets all runs pass, now and later.
func (g *Gate) Open() {
	g.t.Helper()
	Check(g.t, os.WriteFile(g.path, nil, 0o600))
}

// Arrivals counts the runs that have reached the gate.
func (g *Gate) Arrivals() int { return g.count("arrived") }

// AwaitArrivals waits until n runs have reached the gate.
func (g *Gate) AwaitArrivals(n int) {
	g.t.Helper()
	Eventually(g.t, fmt.Sprintf("%d runs have reached the gate", n), func() bool { return g.Arrivals() >= n })
}

// AwaitInterrupt waits until the context of a run at the gate has ended.
func (g *Gate) AwaitInterrupt() {
	g.t.Helper()
	Eventually(g.t, "the run is interrupted", func() bool { return g.count("interrupted") > 0 })
}

func (g *Gate) count(word string) int {
	log, _ := os.ReadFile(g.path + ".log") // There is none until a run arrives.
	return strings.Count(string(log), word)
}
