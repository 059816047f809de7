//go:build !linux

package rig

import "syscall"

// dieWithParent has nothing to ask for: only Linux offers it.
func dieWithParent() *syscall.SysProcAttr { return nil }
