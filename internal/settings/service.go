package settings

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/postrider/postrider/callbacks/destination"
)

// Service is where the service listens and what it calls itself.
type Service struct {
	Bind          string `name:"bind" default:"127.0.0.1:18080" help:"Address that the API listens on. A worker ignores it."`
	GRPCBind      string `name:"grpc-bind" placeholder:"HOST:PORT" help:"Address that the gRPC binding listens on, without TLS. Off unless given. A worker ignores it."`
	AdminBind     string `name:"admin-bind" placeholder:"HOST:PORT" help:"Address for /metrics, /ready and the console, without TLS. Off unless given; keep it private."`
	PublicBaseURL string `name:"public-base-url" placeholder:"URL" help:"HTTPS origin at which clients reach the API. Required when --bind is not loopback."`
	ServiceID     string `name:"service-id" default:"postrider" help:"The service's identity."`
	Name          string `name:"name" default:"Postrider" help:"The name on the agent card."`
}

func (s *Service) resolve(config *Config) (err error) {
	config.Bind, config.GRPCBind, config.ServiceID, config.Name = s.Bind, s.GRPCBind, s.ServiceID, s.Name
	if s.PublicBaseURL != "" {
		config.PublicBaseURL, err = publicOrigin(s.PublicBaseURL)
	}
	if config.AdminBind = s.AdminBind; s.AdminBind != "" {
		_, adminErr := hostOf("--admin-bind", s.AdminBind, "127.0.0.1:18090")
		err = errors.Join(err, adminErr)
	}
	if s.GRPCBind != "" {
		err = errors.Join(err, s.checkBind("--grpc-bind", s.GRPCBind, "127.0.0.1:18081"))
	}
	return errors.Join(s.checkBind("--bind", s.Bind, "127.0.0.1:18080"), err, checkName("--service-id", s.ServiceID), checkName("--name", s.Name))
}

func hostOf(flag, address, example string) (string, error) {
	host, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %q is not a host and port; give one such as %s", flag, address, example)
	}
	return host, nil
}

func (s *Service) checkBind(flag, address, example string) error {
	host, err := hostOf(flag, address, example)
	if err == nil && s.PublicBaseURL == "" && !IsLoopback(host) {
		return fmt.Errorf("--public-base-url: required when %s is not loopback; give the origin that clients use, such as https://agent.example.com", flag)
	}
	return err
}

func publicOrigin(rawURL string) (string, error) {
	const mend = "give an origin such as https://agent.example.com"
	origin, err := destination.Origin(rawURL)
	if err != nil {
		return "", fmt.Errorf("--public-base-url: %w; %s", err, mend)
	}
	parsed, _ := url.Parse(rawURL) // Origin has parsed it.
	switch {
	case parsed.Path != "" && parsed.Path != "/", strings.ContainsAny(rawURL, "?#"):
		return "", errors.New("--public-base-url: must have no path, query or fragment; " + mend)
	case parsed.Scheme == "http" && !IsLoopback(parsed.Hostname()):
		return "", errors.New("--public-base-url: plain http is only for a loopback host; " + mend)
	}
	return origin, nil
}

// IsLoopback reports whether a host, without its port, is this machine alone.
func IsLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
