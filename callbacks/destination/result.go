package destination

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"syscall"
	"time"
)

// Failure is why an attempt got no HTTP answer; it is "" if it got one.
type Failure string

// The ways in which an attempt can fail.
const (
	Refused Failure = "refused" // The policy forbids the URL or the address; nothing was sent.
	DNS     Failure = "dns"     // The host did not resolve; nothing was sent.
	Connect Failure = "connect" // No connection was made; nothing was sent.
	TLS     Failure = "tls"     // The handshake failed; nothing was sent.
	Timeout Failure = "timeout" // No answer came in time; the request may have arrived.
	Broken  Failure = "broken"  // The exchange broke off or was canceled; the request may have arrived.
)

// Result is the outcome of one attempt. All of it is safe to store and to show
// to the config's owner.
type Result struct {
	Status     int           // The HTTP status, or 0 with a Failure. Any 2xx means delivered.
	Failure    Failure       // Empty when there was an answer.
	Cause      string        // A short explanation of the Failure.
	RetryAfter time.Duration // What a non-2xx answer asked for, at most an hour.
	Reply      []byte        // Up to 4 KiB of a non-2xx body, without secrets. It may be binary.
	Duration   time.Duration // How long the attempt took.
}

// failed explains err in our own words. It never quotes err, because Go's
// errors repeat the resolver's address and whatever a receiver sent.
func failed(err error) Result {
	failure, cause := Broken, "the answer was not valid HTTP, or the connection broke"
	var (
		refusal   *RefusalError
		lookup    *net.DNSError
		handshake *handshakeError
		network   *net.OpError
	)
	switch {
	case errors.As(err, &refusal):
		failure, cause = Refused, refusal.Rule
	case errors.Is(err, context.Canceled):
		cause = "the attempt was canceled"
	case errors.As(err, &lookup) && lookup.IsNotFound:
		failure, cause = DNS, "the host name does not exist"
	case lookup != nil:
		failure, cause = DNS, "the host name could not be resolved"
	case errors.Is(err, context.DeadlineExceeded), errors.As(err, &network) && network.Timeout():
		failure, cause = Timeout, "the receiver did not answer in time"
	case errors.As(err, &handshake):
		failure, cause = TLS, handshake.cause()
	case network != nil && network.Op == "dial":
		failure, cause = Connect, "could not connect"+systemReason(err)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		cause = "the receiver closed the connection without an answer"
	case network != nil:
		cause = "the connection broke" + systemReason(err)
	}
	return Result{Failure: failure, Cause: cause}
}

func systemReason(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return ": " + errno.Error()
	}
	return ""
}

// handshakeError marks an error as coming from the TLS handshake.
type handshakeError struct{ error }

func (e *handshakeError) Unwrap() error { return e.error }

func (e *handshakeError) cause() string {
	var invalid x509.CertificateInvalidError
	switch {
	case errors.As(e, new(x509.UnknownAuthorityError)):
		return "the receiver's certificate is signed by an unknown authority"
	case errors.As(e, new(x509.HostnameError)):
		return "the receiver's certificate is for another host"
	case errors.As(e, &invalid) && invalid.Reason == x509.Expired:
		return "the receiver's certificate has expired or is not yet valid"
	case errors.As(e, new(*tls.CertificateVerificationError)):
		return "the receiver's certificate is not valid"
	case errors.As(e, new(tls.RecordHeaderError)):
		return "the receiver does not speak TLS on this port"
	}
	return "the TLS handshake failed"
}
