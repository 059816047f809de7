// Package localtls makes a throwaway certificate authority for HTTPS servers on this machine.
package localtls

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"time"
)

const validity = 365 * 24 * time.Hour

// Authority is a CA that has signed one server certificate. Its key is
// forgotten at once, so trusting it trusts that certificate and nothing else.
type Authority struct {
	// CAPEM is the certificate that clients must trust.
	CAPEM []byte

	server tls.Certificate
}

// New makes an authority whose server certificate is valid for localhost,
// 127.0.0.1, ::1 and hosts, each of which is a name or an address.
func New(hosts ...string) (*Authority, error) {
	ca, err := issue(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "Postrider local CA"},
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
	}, nil)
	if err != nil {
		return nil, fmt.Errorf("make local CA: %w", err)
	}

	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "localhost"},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range append([]string{"localhost", "127.0.0.1", "::1"}, hosts...) {
		if address := net.ParseIP(host); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	server, err := issue(template, ca)
	if err != nil {
		return nil, fmt.Errorf("make local server certificate: %w", err)
	}
	return &Authority{CAPEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Leaf.Raw}), server: *server}, nil
}

// ServerConfig returns a new configuration that presents the server certificate. The caller may change it.
func (a *Authority) ServerConfig() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{a.server}, MinVersion: tls.VersionTLS12}
}

// issue certifies a new key. With no issuer, the certificate signs itself.
func issue(template *x509.Certificate, issuer *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore = time.Now().Add(-time.Hour) // Survives a small step back of the clock.
	template.NotAfter = time.Now().Add(validity)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}
