package destination

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log" //nolint:depguard // A server takes no other kind of logger.
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

const (
	credential = "very-private-credential"
	patient    = time.Minute
)

// receiver is a TLS server on loopback. Its certificate is also good for example.com.
type receiver struct {
	*httptest.Server
	connections atomic.Int32
}

func newReceiver(t *testing.T, handler http.HandlerFunc) *receiver {
	t.Helper()
	r := &receiver{Server: httptest.NewUnstartedServer(handler)}
	r.Config.ErrorLog = log.New(io.Discard, "", 0)
	r.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			r.connections.Add(1)
		}
	}
	r.StartTLS()
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) named(host string) string { return strings.Replace(r.URL, "127.0.0.1", host, 1) }

// client trusts the receiver, and resolves names only through dns.
func (r *receiver) client(t *testing.T, policy *Policy, timeout time.Duration) (client *Client, dns *nameServer) {
	t.Helper()
	client, err := NewClient(policy, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.Certificate().Raw}), timeout, 8)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	dns = newNameServer(t)
	client.resolver = &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "udp", dns.address)
	}}
	return client, dns
}

// nameServer answers every name with 127.0.0.1, unless it is down.
type nameServer struct {
	address string
	down    atomic.Bool
}

func newNameServer(t *testing.T) *nameServer {
	t.Helper()
	conn, err := new(net.ListenConfig).ListenPacket(t.Context(), "udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	server := &nameServer{address: conn.LocalAddr().String()}
	go func() {
		for packet := make([]byte, 1500); ; {
			n, from, err := conn.ReadFrom(packet)
			var message dnsmessage.Message
			if err != nil || message.Unpack(packet[:n]) != nil {
				return
			}
			message.Response, message.RecursionAvailable = true, true
			if question := message.Questions[0]; server.down.Load() {
				message.RCode = dnsmessage.RCodeServerFailure
			} else if question.Type == dnsmessage.TypeA {
				message.Answers = []dnsmessage.Resource{{
					Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
					Body:   &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}},
				}}
			}
			answer, _ := message.Pack()
			_, _ = conn.WriteTo(answer, from)
		}
	}()
	return server
}

func loopbackPolicy(t *testing.T) *Policy {
	t.Helper()
	return newPolicy(t, "127.0.0.1 example.com other.test", true, "127.0.0.1/32")
}

func post(t *testing.T, client *Client, url string) Result {
	t.Helper()
	return client.Post(t.Context(), url, http.Header{"Authorization": {"ApiKey " + credential}}, []byte("{}"), credential)
}

func expect(t *testing.T, got Result, status int, failure Failure, cause string) {
	t.Helper()
	shown := got.Cause + string(got.Reply)
	if got.Status != status || got.Failure != failure || !strings.Contains(got.Cause, cause) || got.Duration <= 0 ||
		strings.Contains(shown, credential) || strings.Contains(got.Cause, "127.0.0") {
		t.Errorf("got %+v, want status %d, failure %q, a cause with %q, and no secret or address", got, status, failure, cause)
	}
}

func accept(http.ResponseWriter, *http.Request) {}

// rawAnswer writes an answer that net/http would not, then waits for the client to hang up.
func rawAnswer(answer string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(conn, answer)
		_, _ = io.Copy(io.Discard, conn)
		_ = conn.Close()
	}
}

func TestPostSendsTheRequestOnOneConnection(t *testing.T) {
	t.Parallel()
	seen := make(chan string, 1)
	r := newReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		seen <- fmt.Sprintln(r.Method, r.Host, r.RequestURI, r.Header["Authorization"], r.Header["Accept-Encoding"], string(body))
		_, _ = io.WriteString(w, "thanks")
	})
	client, _ := r.client(t, loopbackPolicy(t), patient)
	want := "POST " + strings.TrimPrefix(r.named("example.com"), "https://") + " /a%2Fb?c=d%20e [ApiKey " + credential + "] [] {}\n"
	for range 3 {
		result := post(t, client, r.named("Example.COM.")+"/a%2Fb?c=d e")
		if result.Status != http.StatusOK || result.Reply != nil {
			t.Fatalf("got %+v", result)
		}
		if got := <-seen; got != want {
			t.Errorf("received %q, want %q", got, want)
		}
	}
	if n := r.connections.Load(); n != 1 {
		t.Errorf("%d connections, want 1", n)
	}
}

func TestPostVetsTheDialledAddress(t *testing.T) {
	t.Parallel()
	r := newReceiver(t, accept)
	client, _ := r.client(t, newPolicy(t, "example.com", true, "10.0.0.0/8"), patient)
	expect(t, post(t, client, r.named("other.test")), 0, Refused, "allowlist")
	expect(t, post(t, client, r.named("example.com")), 0, Refused, "loopback")
	expect(t, post(t, client, strings.Replace(r.named("example.com"), "https", "http", 1)), 0, Refused, "loopback")
	if n := r.connections.Load(); n != 0 {
		t.Errorf("%d connections, want none", n)
	}
}

func TestPostNamesThePhaseThatFailed(t *testing.T) {
	t.Parallel()
	r := newReceiver(t, accept)
	client, dns := r.client(t, loopbackPolicy(t), patient)
	dns.down.Store(true)
	expect(t, post(t, client, r.named("example.com")), 0, DNS, "resolved")
	dns.down.Store(false)
	expect(t, post(t, client, r.named("example.com")), 200, "", "")
	expect(t, post(t, client, r.named("other.test")), 0, TLS, "another host")

	plain := httptest.NewServer(http.HandlerFunc(accept))
	expect(t, post(t, client, plain.URL), 200, "", "")
	secure := strings.Replace(plain.URL, "http", "https", 1)
	expect(t, post(t, client, secure), 0, TLS, "does not speak TLS")
	plain.Close()
	expect(t, post(t, client, secure), 0, Connect, "refused")

	distrustful, err := NewClient(loopbackPolicy(t), nil, patient, 1)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, post(t, distrustful, r.URL), 0, TLS, "unknown authority")
}

func TestPostReadsAnswers(t *testing.T) {
	t.Parallel()
	elsewhere := newReceiver(t, accept)
	t.Cleanup(func() {
		if elsewhere.connections.Load() != 0 {
			t.Error("a redirect was followed")
		}
	})
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		want    Result
	}{
		"redirect": {http.RedirectHandler(elsewhere.URL, http.StatusFound).ServeHTTP, Result{Status: 302}},
		"endless 200": {func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 1024))
			}
		}, Result{Status: 200}},
		"error page": {func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Retry-After", "7")
			http.Error(w, "not "+r.Header.Get("Authorization"), http.StatusTooManyRequests)
		}, Result{Status: 429, RetryAfter: 7 * time.Second, Reply: []byte("not ApiKey [redacted]\n")}},
		"stalled 200":   {rawAnswer("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n"), Result{Status: 200}},
		"stalled 500":   {rawAnswer("HTTP/1.1 500 No\r\nContent-Length: 99\r\n\r\n" + credential[:6]), Result{Status: 500}},
		"upgrade":       {rawAnswer("HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n"), Result{Status: 101}},
		"not HTTP":      {rawAnswer(credential + "\r\n\r\n"), Result{Failure: Broken}},
		"large headers": {rawAnswer("HTTP/1.1 200 OK\r\nX: " + strings.Repeat("x", maxHeaderBytes) + "\r\n\r\n"), Result{Failure: Broken}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newReceiver(t, c.handler)
			client, _ := r.client(t, loopbackPolicy(t), patient)
			got := post(t, client, r.URL)
			expect(t, got, c.want.Status, c.want.Failure, "")
			if got.RetryAfter != c.want.RetryAfter || string(got.Reply) != string(c.want.Reply) || got.Duration >= patient {
				t.Errorf("got %+v, want %+v before the timeout", got, c.want)
			}
		})
	}
}

func TestAConnectionIsNotUsedAgainAfterExtraTextOrAHangUp(t *testing.T) {
	t.Parallel()
	const accepted = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
	r := newReceiver(t, rawAnswer("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 401 No\r\nContent-Length: 0\r\n\r\n"+accepted))
	client, _ := r.client(t, loopbackPolicy(t), patient)
	expect(t, post(t, client, r.URL), 401, "", "")
	expect(t, post(t, client, r.URL), 401, "", "")

	r = newReceiver(t, accept)
	expect(t, post(t, client, r.URL), 200, "", "")
	r.CloseClientConnections()
	expect(t, post(t, client, r.URL), 200, "", "")
}

func TestAnAnswerCountsThoughTheBodyWasNeverRead(t *testing.T) {
	t.Parallel()
	r := newReceiver(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(conn, "HTTP/1.1 413 No\r\nContent-Length: 0\r\n\r\n")
		<-t.Context().Done()
		_ = conn.Close()
	})
	client, _ := r.client(t, loopbackPolicy(t), patient)
	for range 2 {
		expect(t, client.Post(t.Context(), r.URL, nil, make([]byte, 32<<20)), 413, "", "")
	}
}

func TestAReceiverThatAcknowledgesFirstGetsTheWholeBody(t *testing.T) {
	t.Parallel()
	const size = 32 << 20
	received := make(chan int64, 1)
	r := newReceiver(t, func(w http.ResponseWriter, request *http.Request) {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		w.WriteHeader(http.StatusNoContent)
		_ = control.Flush()
		n, _ := io.Copy(io.Discard, request.Body)
		received <- n
	})
	client, _ := r.client(t, loopbackPolicy(t), patient)
	expect(t, client.Post(t.Context(), r.URL, nil, make([]byte, size)), 204, "", "")
	if n := <-received; n != size {
		t.Errorf("the receiver got %d bytes of %d", n, size)
	}
}

func TestCancelingEndsAnAttempt(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	r := newReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		cancel()
		rawAnswer("")(w, r)
	})
	client, _ := r.client(t, loopbackPolicy(t), patient)
	expect(t, client.Post(ctx, r.URL, nil, []byte("{}")), 0, Broken, "canceled")
}

func TestTimeoutEndsAStalledHandshake(t *testing.T) {
	t.Parallel()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	client, _ := newReceiver(t, accept).client(t, loopbackPolicy(t), time.Second)
	expect(t, post(t, client, "https://"+listener.Addr().String()), 0, Timeout, "in time")

	_ = listener.SetDeadline(time.Now().Add(patient))
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(patient))
	if _, err := io.Copy(io.Discard, conn); err != nil {
		t.Errorf("the client kept the connection: %v", err)
	}
}

func TestRetryAfterATimeoutAvoidsFrozenConnections(t *testing.T) {
	t.Parallel()
	const kept = 3
	var (
		frozen  sync.Map
		opening sync.WaitGroup
	)
	opening.Add(kept)
	r := newReceiver(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if r.URL.Path == "/open" {
			frozen.Store(r.RemoteAddr, true)
			opening.Done()
			opening.Wait()
		} else if _, ok := frozen.Load(r.RemoteAddr); ok {
			<-r.Context().Done()
		}
	})
	neighbour := newReceiver(t, accept)
	client, _ := r.client(t, loopbackPolicy(t), 3*time.Second)
	expect(t, post(t, client, neighbour.URL), 200, "", "")
	var posts sync.WaitGroup
	for range kept {
		posts.Go(func() { expect(t, post(t, client, r.URL+"/open"), 200, "", "") })
	}
	posts.Wait()

	expect(t, post(t, client, r.URL), 0, Timeout, "in time")
	for range 2 {
		expect(t, post(t, client, r.URL), 200, "", "")
		expect(t, post(t, client, neighbour.URL), 200, "", "")
	}
	if own, other := r.connections.Load(), neighbour.connections.Load(); own != kept+1 || other != 1 {
		t.Errorf("%d and %d connections, want %d and 1", own, other, kept+1)
	}
}
