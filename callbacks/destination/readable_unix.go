//go:build unix

package destination

import (
	"errors"
	"net"
	"syscall"
)

// readable reports, without waiting, whether a socket has data, its end or an error to read.
func readable(socket net.Conn) bool {
	raw, err := socket.(syscall.Conn).SyscallConn()
	if err == nil {
		_ = raw.Control(func(fd uintptr) { _, err = syscall.Read(int(fd), make([]byte, 1)) }) // A closed socket leaves err nil.
	}
	return !errors.Is(err, syscall.EAGAIN)
}
