package embedded

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// The entries of a cluster's directory.
const (
	dataDir      = "data"
	lockFile     = "lock"
	logFile      = "postgres.log"
	passwordFile = "password"
)

// cluster is the directory that holds one server's data, password and log.
type cluster struct {
	Dir       string
	Throwaway bool
}

// openCluster reserves the cluster under dir for this process until release is called.
func openCluster(dir string) (_ cluster, release func() error, err error) {
	if dir == "" {
		temp, err := os.MkdirTemp("", "postrider-postgres-")
		return cluster{Dir: temp, Throwaway: true}, func() error { return os.RemoveAll(temp) }, err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return cluster{}, nil, err
	}
	c := clusterUnder(dir)
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return cluster{}, nil, err
	}
	lock, err := os.OpenFile(c.path(lockFile), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return cluster{}, nil, err
	}
	if err := tryLock(lock); err != nil {
		_ = lock.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			err = fmt.Errorf("%s is %w: stop that one, or choose another --storage-dir", dir, ErrInUse)
		}
		return cluster{}, nil, err
	}
	return c, func() error {
		// Closing alone would leave the lock with a child that is between fork and exec.
		return errors.Join(syscall.Flock(int(lock.Fd()), syscall.LOCK_UN), lock.Close())
	}, nil
}

func tryLock(file *os.File) error {
	return os.NewSyscallError("flock", syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB))
}

func (c cluster) path(entry string) string { return filepath.Join(c.Dir, entry) }

func (c cluster) hasData() bool {
	_, err := os.Lstat(c.path(dataDir))
	return !errors.Is(err, fs.ErrNotExist)
}

// password returns the superuser's password, which is new if the cluster is.
func (c cluster) password() (string, error) {
	if !c.hasData() {
		password := rand.Text()
		return password, os.WriteFile(c.path(passwordFile), []byte(password+"\n"), 0o600)
	}
	saved, err := os.ReadFile(c.path(passwordFile))
	if err != nil {
		return "", fmt.Errorf("%w: restore that file, or remove %s to start afresh", err, c.Dir)
	}
	return strings.TrimSpace(string(saved)), nil
}

// major returns the Postgres version that wrote the data, or 0 if there is no data yet.
func (c cluster) major() (int, error) {
	if !c.hasData() {
		return 0, nil
	}
	version, err := os.ReadFile(filepath.Join(c.path(dataDir), "PG_VERSION"))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(version)))
}

// account returns whom Postgres runs as, since it refuses to run as root.
// For any other user it returns nil, which means that user.
func (c cluster) account() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	if data, err := os.Stat(c.path(dataDir)); err == nil {
		owner := data.Sys().(*syscall.Stat_t)
		if owner.Uid == 0 {
			return nil, fmt.Errorf("%s belongs to root, which Postgres refuses: chown -R it to an ordinary user", c.path(dataDir))
		}
		return &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}, nil
	}
	for _, name := range []string{"postgres", "nobody"} {
		found, err := user.Lookup(name)
		if err != nil {
			continue
		}
		uid, uidErr := strconv.ParseUint(found.Uid, 10, 32)
		gid, gidErr := strconv.ParseUint(found.Gid, 10, 32)
		return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
	}
	return nil, errors.New(`it cannot run as root, and there is no account "postgres" or "nobody": run as an ordinary user`)
}
