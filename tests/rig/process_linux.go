package rig

import "syscall"

// dieWithParent ends a child, frozen or not, when a test run panics or times
// out and so runs no cleanup.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
