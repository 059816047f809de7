package embedded

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// Programs is a Postgres installation, for a caller that manages a server itself.
type Programs struct {
	binDir  string
	account *syscall.Credential
}

// FindPrograms picks the installation and the account that [Start] would, and
// hands dir, a new directory, over to that account.
func FindPrograms(ctx context.Context, dir string) (*Programs, error) {
	c := cluster{Dir: dir}
	account, err := c.account()
	if err != nil {
		return nil, err
	}
	if account != nil {
		if err := os.Lchown(dir, int(account.Uid), int(account.Gid)); err != nil {
			return nil, err
		}
	}
	binDir, err := findBinaries(ctx, c, account)
	if err != nil {
		return nil, err
	}
	// A directory on PATH may hold links to only some of the programs.
	server, err := filepath.EvalSymlinks(filepath.Join(binDir, "postgres"))
	return &Programs{binDir: filepath.Dir(server), account: account}, err
}

// Command runs a program of the installation, or one at an absolute path, as
// Postgres's account. On Linux it is interrupted if this process dies.
func (p *Programs) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	if !filepath.IsAbs(program) {
		program = filepath.Join(p.binDir, program)
	}
	cmd := postgresCommand(ctx, p.account, program, args...)
	endWithSupervisor(cmd.SysProcAttr)
	return cmd
}
