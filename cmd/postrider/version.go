package main

import (
	"fmt"
	"runtime"

	"github.com/postrider/postrider/internal/server"
)

type versionCommand struct{ output }

func (*versionCommand) Help() string { return examples("postrider version --json") }

func (c *versionCommand) Run() error {
	version, platform := server.Version(), runtime.GOOS+"/"+runtime.GOARCH
	return c.print(map[string]string{"version": version, "go": runtime.Version(), "platform": platform},
		fmt.Sprintf("postrider %s (%s, %s)\n", version, runtime.Version(), platform))
}
