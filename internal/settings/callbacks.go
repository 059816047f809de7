package settings

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/postrider/postrider/callbacks/destination"
)

// Callbacks is where callbacks may go and how hard a worker tries.
type Callbacks struct {
	CallbackAllowedHosts    []string      `name:"callback-allowed-host" placeholder:"HOST" help:"An exact host that callbacks may go to; with none, no destination is allowed. Repeatable."`
	CallbackAllowedNetworks []string      `name:"callback-allowed-network" placeholder:"CIDR" help:"An exception to the block on non-public addresses. Repeatable."`
	CallbackAllowHTTP       bool          `name:"callback-allow-http" help:"Allow plain HTTP, only to addresses inside an allowed network."`
	CallbackCAFile          string        `name:"callback-ca-file" placeholder:"FILE" help:"PEM file of CAs to trust beside the system's."`
	CallbackTimeout         time.Duration `name:"callback-timeout" default:"15s" help:"How long one attempt may take."`
	CallbackGiveUp          time.Duration `name:"callback-give-up" default:"72h" help:"How long a push config may fail before it is dead."`
	CallbackConcurrency     int           `name:"callback-concurrency" default:"2048" help:"Most attempts in flight per worker."`
	EndpointConcurrency     int           `name:"endpoint-concurrency" default:"128" help:"Most attempts in flight per worker and endpoint."`
	EndpointRate            float64       `name:"endpoint-rate" placeholder:"N" help:"Most attempts a second to one endpoint, from all workers together; no limit if 0 or not given."`
}

func (c *Callbacks) resolve(config *Config) error {
	config.CallbackTimeout, config.CallbackGiveUp = c.CallbackTimeout, c.CallbackGiveUp
	config.CallbackConcurrency, config.EndpointConcurrency = c.CallbackConcurrency, c.EndpointConcurrency
	config.EndpointRate = c.EndpointRate
	return errors.Join(
		c.resolvePolicy(config),
		c.resolveCAs(config),
		atLeast("--callback-timeout", c.CallbackTimeout, time.Millisecond),
		atLeast("--callback-give-up", c.CallbackGiveUp, time.Millisecond),
		atLeast("--callback-concurrency", c.CallbackConcurrency, 1),
		atLeast("--endpoint-concurrency", c.EndpointConcurrency, 1),
		atLeast("--endpoint-rate", c.EndpointRate, 0),
	)
}

func (c *Callbacks) resolvePolicy(config *Config) (err error) {
	allowed, err := networks("--callback-allowed-network", c.CallbackAllowedNetworks)
	if err != nil {
		return err
	}
	config.Policy, err = destination.NewPolicy(entries(c.CallbackAllowedHosts), allowed, c.CallbackAllowHTTP)
	if err != nil {
		return fmt.Errorf("--callback-allowed-host: %w; give a host such as hooks.example.com, without scheme, port or wildcard", err)
	}
	return nil
}

func (c *Callbacks) resolveCAs(config *Config) error {
	if c.CallbackCAFile == "" {
		return nil
	}
	pem, err := ReadText("--callback-ca-file", c.CallbackCAFile)
	if err != nil {
		return err
	}
	config.CallbackCAs = []byte(pem + "\n")
	if !x509.NewCertPool().AppendCertsFromPEM(config.CallbackCAs) {
		return fmt.Errorf("--callback-ca-file: %q holds no certificate; give a PEM file with a BEGIN CERTIFICATE block", c.CallbackCAFile)
	}
	return nil
}

func networks(flag string, given []string) (parsed []netip.Prefix, err error) {
	for _, cidr := range entries(given) {
		network, err := netip.ParsePrefix(cidr)
		if err != nil || network.Addr().Is4In6() {
			return nil, fmt.Errorf("%s: %q is not an IPv4 or IPv6 network; give one such as 10.0.0.0/8, or 10.1.2.3/32 for one address", flag, cidr)
		}
		parsed = append(parsed, network)
	}
	return parsed, nil
}
