package destination

import (
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

var (
	defaultPorts = map[string]string{"https": "443", "http": "80"}

	// Underscores and doubled hyphens are common in the names of internal services.
	hostProfile = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))
	hostName    = regexp.MustCompile(`^[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$`)

	// Some resolvers read 2130706433, 0x7f.1 and 127.1 as addresses.
	endsInNumber = regexp.MustCompile(`(^|\.)([0-9]+|0x[0-9a-f]*)$`)
)

const maxHostBytes = 253

// target is a destination URL whose Host is in normal form.
type target struct {
	url        *url.URL
	host, port string
	literal    netip.Addr // Valid if host is an address.
}

// Origin returns a URL's lower-case scheme://host[:port], without a default
// port and with the host normalised as for the allowlist. It applies no policy.
func Origin(rawURL string) (string, error) {
	to, err := parseTarget(rawURL, nil)
	if err != nil {
		return "", err
	}
	return to.origin(), nil
}

func (t target) origin() string { return t.url.Scheme + "://" + t.url.Host }

// parseTarget skips the cost of IDNA for the hosts in normal, which maps each
// to its address if it is one.
func parseTarget(rawURL string, normal map[string]netip.Addr) (target, error) {
	parsed, err := url.Parse(rawURL)
	if err != nil {
		// The parser's error quotes the URL, with any secret in it.
		return target{}, refuse("the URL is malformed")
	}
	defaultPort, known := defaultPorts[parsed.Scheme]
	switch {
	case !known:
		return target{}, refuse(ruleHTTPS)
	case parsed.User != nil:
		return target{}, refuse("the URL must not hold userinfo (a user name or password)")
	case parsed.Hostname() == "":
		return target{}, refuse("the URL has no host")
	}
	// The parser leaves the query as it came, and a space would end the request line.
	parsed.RawQuery = strings.ReplaceAll(parsed.RawQuery, " ", "%20")

	to := target{url: parsed, host: parsed.Hostname(), port: defaultPort}
	if to.literal, known = normal[to.host]; !known {
		if to.host, to.literal, err = normalizeHost(to.host); err != nil {
			return target{}, err
		}
	}
	if given := parsed.Port(); given != "" {
		port, err := strconv.ParseUint(given, 10, 16)
		if err != nil || port == 0 {
			return target{}, refuse("the port must be between 1 and 65535")
		}
		to.port = strconv.FormatUint(port, 10)
	}
	parsed.Host = to.host
	if to.literal.Is6() {
		parsed.Host = "[" + to.host + "]"
	}
	if to.port != defaultPort {
		parsed.Host += ":" + to.port
	}
	return to, nil
}

// normalizeHost gives every spelling of a host one form, and returns its
// address too if the host is one.
func normalizeHost(host string) (string, netip.Addr, error) {
	name, idnaErr := hostProfile.ToASCII(host)
	name = strings.TrimSuffix(name, ".")
	addr, err := netip.ParseAddr(name)
	switch {
	case err == nil && addr.Zone() != "":
		return "", netip.Addr{}, refuse("the host must not have an IPv6 zone")
	case err == nil:
		return addr.String(), addr, nil
	case idnaErr != nil || len(name) > maxHostBytes || !hostName.MatchString(name):
		return "", netip.Addr{}, refuse("the host is not a valid name or address")
	case endsInNumber.MatchString(name):
		return "", netip.Addr{}, refuse("a numeric host must be four decimal numbers without leading zeros")
	}
	return name, netip.Addr{}, nil
}
