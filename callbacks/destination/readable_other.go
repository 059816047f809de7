//go:build !unix

package destination

import "net"

// readable cannot tell here, so no connection is used twice. Only receivers
// build this package for such a system, and they send nothing.
func readable(net.Conn) bool { return true }
