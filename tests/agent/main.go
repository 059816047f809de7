// Command agent is Postrider with one executor, "script", that does what its
// message says. Tests and benchmarks run it as "agent api" and "agent worker".
package main

import (
	"log"
	"os"
	"slices"

	"github.com/postrider/postrider"
)

func main() {
	roles := map[string]func(postrider.Executors){"api": postrider.API, "worker": postrider.Worker, "serve": postrider.Serve}
	if len(os.Args) < 2 || roles[os.Args[1]] == nil {
		log.Fatal("usage: agent api|worker|serve [flags]")
	}
	role := roles[os.Args[1]]
	os.Args = slices.Delete(os.Args, 1, 2)
	role(postrider.Executors{"script": script{}})
}
