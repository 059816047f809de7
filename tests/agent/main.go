// Command agent is Postrider with one executor, "script", that does what its
// message says. Tests and benchmarks run it as "agent api" and "agent worker".
// With AGENT_JOURNAL set, it also has the executor "errand".
package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/postrider/postrider"
)

func main() {
	roles := map[string]func(postrider.Executors){"api": postrider.API, "worker": postrider.Worker, "serve": postrider.Serve}
	if len(os.Args) < 2 || roles[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "usage: agent api|worker|serve [flags]")
		os.Exit(2)
	}
	role := roles[os.Args[1]]
	os.Args = slices.Delete(os.Args, 1, 2)
	executors := postrider.Executors{"script": script{}}
	if journal := os.Getenv("AGENT_JOURNAL"); journal != "" {
		executors["errand"] = errand{journal: journal}
	}
	role(executors)
}
