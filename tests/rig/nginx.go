package rig

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// FreeAddress returns a loopback address that a server can keep through a restart.
func FreeAddress() string { return "127.0.0.1:" + fixedPort() }

// StartNginx runs deploy/nginx.conf at address, with the cluster's certificate,
// in front of two apis. Its client speaks HTTP/2 if http2 is set, else HTTP/1.1.
func (c *Cluster) StartNginx(address string, apis [2]string, http2 bool) *Client {
	c.t.Helper()
	certificate := c.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	Check(c.t, err)
	writePEM := func(kind string, der []byte) string {
		return WriteFile(c.t, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	site := strings.NewReplacer(
		"listen 443", "listen "+address, "127.0.0.1:18080", apis[0], "127.0.0.1:18082", apis[1],
		"/etc/postrider/tls/fullchain.pem", writePEM("CERTIFICATE", certificate.Certificate[0]),
		"/etc/postrider/tls/key.pem", writePEM("PRIVATE KEY", key),
	).Replace(ReadFile(c.t, filepath.Join(Root(c.t), "deploy/nginx.conf")))
	// One process, so that killing it leaves nothing, and no path outside its prefix.
	config := WriteFile(c.t, fmt.Sprintf(`daemon off; master_process off; pid pid; error_log stderr; events {}
http {
	access_log off; client_body_temp_path body; proxy_temp_path proxy;
	fastcgi_temp_path fastcgi; scgi_temp_path scgi; uwsgi_temp_path uwsgi;
	%s
}`, site))

	program, err := exec.LookPath("nginx")
	if err != nil {
		program = "/usr/sbin/nginx" // Debian's, which is off an ordinary user's PATH.
	}
	nginx := Launch(c.t, program, []string{"-p", c.t.TempDir(), "-e", "stderr", "-c", config})
	Eventually(c.t, "nginx listens", func() bool {
		if !nginx.Running() {
			c.t.Fatalf("nginx exited")
		}
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ReadFile(c.t, c.CAFile)))
	var protocols http.Protocols
	protocols.SetHTTP1(!http2)
	protocols.SetHTTP2(http2)
	client := NewClient(c.t, func() string { return "https://" + address }, c.Token)
	client.http.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, Protocols: &protocols, MaxIdleConnsPerHost: 256}
	return client
}

// ReadFile returns a file's content.
func ReadFile(t T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	Check(t, err)
	return string(content)
}
