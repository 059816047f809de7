//go:build !linux

package embedded

import "syscall"

// inheritedDir is empty because only Linux has paths that lead through a
// descriptor. Here, root needs a directory that Postgres's account can reach.
const inheritedDir = ""

// endWithSupervisor does nothing: only Linux signals a child when its parent dies.
func endWithSupervisor(*syscall.SysProcAttr) {}
