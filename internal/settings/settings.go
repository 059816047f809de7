// Package settings declares the flags that every server command shares, and
// turns them into a validated [Config]. Each group of flags has one file, with
// a struct that declares them and a resolve method that checks them.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/postrider/postrider/callbacks/destination"
	"github.com/postrider/postrider/crypto"
	"github.com/postrider/postrider/wire"
)

const envPrefix = "POSTRIDER_"

// Settings is the flags as given. Kong must parse it, with [KongOptions], since
// the defaults are in its tags.
type Settings struct {
	Service   `group:"Service"`
	Database  `group:"Database"`
	Access    `group:"Access"`
	Console   `group:"Console"`
	Keys      `group:"Keys"`
	Callbacks `group:"Callbacks"`
	Workers   `group:"Workers"`
	Limits    `group:"Limits"`
	Logging   `group:"Logging"`
}

// Config is the settings, read and checked. It holds secrets: never log it.
type Config struct {
	Bind            string
	GRPCBind        string // "" means no gRPC.
	PublicBaseURL   string // Without a trailing slash; "" means derive it from the listener.
	AdminBind       string
	ConsoleToken    string // "" means no console.
	ServiceID, Name string

	PostgresURL            string // Exactly one of PostgresURL and StorageDir is set.
	PostgresListenURL      string // Empty unless PostgresURL is a pooler.
	PostgresMaxConnections int
	StorageDir             string

	Native struct { // All empty when no static token is given.
		Token, Principal string
		Scopes           []string
	}

	OIDCIssuer, OIDCAudience      string
	OpenRegistration, Rooms       bool
	RegistrationRate, RequestRate int
	TrustedProxies                []netip.Prefix

	Signer  *crypto.Signer  // Nil without a seed.
	KeyRing *crypto.KeyRing // Nil without an encryption key.

	Policy                          *destination.Policy
	CallbackCAs                     []byte
	CallbackTimeout, CallbackGiveUp time.Duration
	CallbackConcurrency             int     // Per worker.
	EndpointConcurrency             int     // Per worker and endpoint.
	EndpointRate                    float64 // Per endpoint, over all workers; 0 is no limit.

	RunConcurrency         int // Per worker.
	DefaultSkill           string
	SkillsFile, SkillsText string        // Empty without --actions.
	Upstream               string        // Empty without --upstream.
	DrainTimeout           time.Duration // 0 means the longest skill timeout.
	Lease                  time.Duration
	Retention              time.Duration
	RoomRetention          time.Duration // 0 means for good.

	LogLevel slog.Level
	LogJSON  bool

	Limits wire.Limits
}

// KongOptions makes every flag also readable from POSTRIDER_<UPPER_SNAKE>,
// ahead of any variable that its env tag names; env:"-" opts a flag out.
func KongOptions() []kong.Option {
	// kong.DefaultEnvars would split "a2a" into A_2_A.
	return []kong.Option{kong.PostBuild(func(k *kong.Kong) error {
		return kong.Visit(k.Model, func(node kong.Visitable, next kong.Next) error {
			if flag, ok := node.(*kong.Flag); ok && flag.Name != "help" {
				flag.Envs = envNames(flag)
				flag.Tag.Envs = slices.DeleteFunc(slices.Clone(flag.Envs), setToNothing)
			}
			return next(nil)
		})
	})}
}

// setToNothing finds what a template leaves of a value that was not given, which Kong would take as one.
func setToNothing(variable string) bool {
	value, set := os.LookupEnv(variable)
	return set && value == ""
}

func envNames(flag *kong.Flag) []string {
	own := envPrefix + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
	names := []string{own}
	for _, name := range flag.Envs {
		if name == "-" {
			return nil
		}
		if name != own {
			names = append(names, name)
		}
	}
	return names
}

// Resolve reads the files that the settings name and checks every value. Its
// error has a line for each fault, naming the flag and the mend, and no secret.
func (s *Settings) Resolve() (*Config, error) {
	config := &Config{}
	err := errors.Join(
		s.Service.resolve(config),
		s.Database.resolve(config),
		s.Access.resolve(config),
		s.Console.resolve(config),
		s.Keys.resolve(config),
		s.Callbacks.resolve(config),
		s.Workers.resolve(config),
		s.Limits.resolve(config),
		s.Logging.resolve(config),
	)
	if err != nil {
		return nil, err
	}
	return config, nil
}

// ResolveWorker is [Settings.Resolve] for a process that listens on nothing,
// and so ignores --bind and --grpc-bind.
func (s *Settings) ResolveWorker() (*Config, error) {
	unbound := *s
	unbound.Bind, unbound.GRPCBind = "127.0.0.1:0", ""
	return unbound.Resolve()
}

func atLeast[T cmp.Ordered](flag string, value, least T) error {
	if cmp.Less(value, least) { // which NaN is too
		return fmt.Errorf("%s: %v is too small; give at least %v", flag, value, least)
	}
	return nil
}

func between[T cmp.Ordered](flag string, value, least, most T) error {
	if value > most {
		return fmt.Errorf("%s: %v is too large; give at most %v", flag, value, most)
	}
	return atLeast(flag, value, least)
}

// entries drops the spaces and blanks that a list such as "a, b," leaves.
func entries(list []string) []string {
	var kept []string
	for _, entry := range list {
		if entry = strings.TrimSpace(entry); entry != "" {
			kept = append(kept, entry)
		}
	}
	return kept
}
