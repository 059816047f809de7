package localtls_test

import (
	"crypto/x509"
	"testing"

	"github.com/postrider/postrider/internal/localtls"
)

func TestServerCertificateIsValidForItsHostsOnly(t *testing.T) {
	authority, err := localtls.New("hooks.test", "127.0.0.2")
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority.CAPEM)
	leaf := authority.ServerConfig().Certificates[0].Leaf

	for host, valid := range map[string]bool{
		"localhost": true, "127.0.0.1": true, "::1": true, "hooks.test": true, "127.0.0.2": true,
		"other.test": false, "127.0.0.3": false,
	} {
		if _, err := leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots}); (err == nil) != valid {
			t.Errorf("%s: got %v, want valid = %t", host, err, valid)
		}
	}
}
