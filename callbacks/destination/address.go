package destination

import (
	"net/netip"

	"code.dny.dev/ssrf"
)

// addressClass names what kind of address a destination has. Callbacks go only
// to classPublic and classExcepted.
type addressClass string

const (
	classPublic      addressClass = "public"
	classExcepted    addressClass = "in an allowed network"
	classZoned       addressClass = "scoped to an IPv6 zone"
	classMapped      addressClass = "IPv4-mapped"
	classUnspecified addressClass = "unspecified"
	classLoopback    addressClass = "loopback"
	classPrivate     addressClass = "private"
	classLinkLocal   addressClass = "link-local"
	classMulticast   addressClass = "multicast"
	classCGNAT       addressClass = "carrier-grade NAT"
	classNAT64       addressClass = "NAT64"
	class6to4        addressClass = "6to4"
	classReserved    addressClass = "reserved"
)

var (
	specialRanges = ssrf.New()
	cgnatRange    = netip.MustParsePrefix("100.64.0.0/10")
	sixToFour     = netip.MustParsePrefix("2002::/16")
)

// classify decides on an address. The ssrf package says what is public; the
// cases after it only choose the name of the refusal.
func classify(addr netip.Addr, exceptions []netip.Prefix) addressClass {
	switch {
	case !addr.IsValid():
		return classReserved
	case addr.Zone() != "":
		return classZoned
	case addr.Is4In6():
		return classMapped
	}
	for _, network := range exceptions {
		if network.Contains(addr) {
			return classExcepted
		}
	}
	switch {
	case specialRanges.SafeAddr(addr) == nil:
		return classPublic
	case addr.IsUnspecified():
		return classUnspecified
	case addr.IsLoopback():
		return classLoopback
	case addr.IsPrivate():
		return classPrivate
	case addr.IsLinkLocalUnicast():
		return classLinkLocal
	case addr.IsMulticast():
		return classMulticast
	case cgnatRange.Contains(addr):
		return classCGNAT
	case ssrf.IPv6NAT64Prefix.Contains(addr):
		return classNAT64
	case sixToFour.Contains(addr):
		return class6to4
	}
	return classReserved
}
