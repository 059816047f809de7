package destination

import (
	"errors"
	"net/netip"
	"strings"
	"testing"
)

func networks(cidrs ...string) []netip.Prefix {
	var prefixes []netip.Prefix
	for _, cidr := range cidrs {
		prefixes = append(prefixes, netip.MustParsePrefix(cidr))
	}
	return prefixes
}

func newPolicy(t *testing.T, hosts string, allowHTTP bool, cidrs ...string) *Policy {
	t.Helper()
	policy, err := NewPolicy(strings.Fields(hosts), networks(cidrs...), allowHTTP)
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

func TestClassify(t *testing.T) {
	t.Parallel()
	exceptions := networks("10.9.0.0/16", "fd00:9::/32")
	for want, addresses := range map[addressClass]string{
		classPublic:      "93.184.216.34 172.32.0.1 100.128.0.1 2606:2800::1",
		classExcepted:    "10.9.0.1 fd00:9::1",
		classZoned:       "fe80::1%eth0 2606:2800::1%eth0 fd00:9::1%eth0",
		classMapped:      "::ffff:127.0.0.1 ::ffff:93.184.216.34 ::ffff:10.9.0.1",
		classUnspecified: "0.0.0.0 ::",
		classLoopback:    "127.0.0.1 127.255.0.9 ::1",
		classPrivate:     "10.8.0.1 172.16.0.1 192.168.1.1 fd00::1",
		classLinkLocal:   "169.254.1.1 fe80::1",
		classMulticast:   "224.0.0.1 ff02::1",
		classCGNAT:       "100.64.0.1 100.127.255.255",
		classNAT64:       "64:ff9b::7f00:1",
		class6to4:        "2002:7f00:1::",
		classReserved:    "0.0.0.1 192.0.2.1 198.18.0.1 255.255.255.255 ::7f00:1 2001::1 64:ff9b:1::1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if got := classify(netip.MustParseAddr(address), exceptions); got != want {
				t.Errorf("%s is %q, want %q", address, got, want)
			}
		}
	}
}

func TestCheckReturnsTheOrigin(t *testing.T) {
	t.Parallel()
	policy := newPolicy(t, "Allowed.Example. bücher.example my_hook 10.9.0.1 [FD00:9:0::1]", true, "10.9.0.0/16", "fd00:9::/32")
	for rawURL, want := range map[string]string{
		"https://allowed.example/hook?a=b#c": "https://allowed.example",
		"HTTPS://ALLOWED.example.:443/":      "https://allowed.example",
		"https://allowed.example:0443":       "https://allowed.example",
		"https://allowed.example:80":         "https://allowed.example:80",
		"https://BÜCHER.example:8443":        "https://xn--bcher-kva.example:8443",
		"https://xn--bcher-kva.example":      "https://xn--bcher-kva.example",
		"http://my_hook:80":                  "http://my_hook",
		"http://10.9.0.1:81":                 "http://10.9.0.1:81",
		"https://[fd00:9::0:1]:443":          "https://[fd00:9::1]",
	} {
		checked, err := policy.Check(rawURL)
		origin, _ := Origin(rawURL)
		if err != nil || checked != want || origin != want {
			t.Errorf("%s: Check = %q, %v; Origin = %q; want %q", rawURL, checked, err, origin, want)
		}
	}
}

func TestCheckNamesTheRule(t *testing.T) {
	t.Parallel()
	const hosts = "allowed.example 127.0.0.1 93.184.216.34 ::ffff:127.0.0.1"
	strict := newPolicy(t, hosts, false)
	for _, c := range []struct {
		policy    *Policy
		url, rule string
	}{
		{strict, "ftp://allowed.example", "https"},
		{strict, "http://allowed.example", "https"},
		{strict, "https:allowed.example", "no host"},
		{strict, "https://user:hush@allowed.example", "userinfo"},
		{strict, "https://user:hush%zz@allowed.example", "malformed"},
		{strict, "https://allowed.example/\r\n", "malformed"},
		{strict, "https://allowed.example:65536", "port"},
		{strict, "https://allowed.example.evil.test", "allowlist"},
		{strict, "https://sub.allowed.example", "allowlist"},
		{strict, "https://allowed.example..", "not a valid name"},
		{strict, "https://127.0.0.1", "loopback"},
		{strict, "https://１２７。0.0.1", "loopback"},
		{strict, "https://[::ffff:7f00:1]", "IPv4-mapped"},
		{strict, "https://[fe80::1%25eth0]", "zone"},
		{strict, "https://2130706433", "numeric"},
		{strict, "https://0x7F000001", "numeric"},
		{strict, "https://0177.0.0.1", "numeric"},
		{strict, "https://127.1", "numeric"},
		{newPolicy(t, "", false), "https://allowed.example", "allowlist"},
		{newPolicy(t, hosts, true), "http://allowed.example", "allowed network"},
		{newPolicy(t, hosts, true, "10.0.0.0/8"), "http://93.184.216.34", "allowed network"},
	} {
		_, err := c.policy.Check(c.url + "?key=hush")
		refusal, ok := errors.AsType[*RefusalError](err)
		if !ok || !strings.Contains(refusal.Error(), c.rule) || strings.Contains(refusal.Error(), "hush") {
			t.Errorf("%q: got %v, want a refusal about %q without the secret", c.url, err, c.rule)
		}
	}
}
