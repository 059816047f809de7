package embedded

import "syscall"

// inheritedDir names the cluster's directory by the descriptor that Postgres
// inherits. Such a path skips the directory's ancestors, so Postgres's account
// gets there under a 0700 home, and no permission of the user's is loosened.
const inheritedDir = "/proc/self/fd/3"

// endWithSupervisor shuts the child down even if the supervisor is killed too.
// The signal is tied to the starting thread, which during init is the main one.
func endWithSupervisor(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGINT }
