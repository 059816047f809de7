package settings

import (
	"cmp"
	"errors"
	"net/url"
	"strings"

	"github.com/postrider/postrider/identity"
)

const defaultPrincipal = "native"

// Access is who may call, and how often.
type Access struct {
	NativeBearerTokenFile string   `name:"native-bearer-token-file" placeholder:"FILE" help:"File that holds a static bearer token."`
	NativePrincipal       string   `name:"native-principal" placeholder:"NAME" help:"The principal that the token stands for; native unless given."`
	NativePrincipalScopes []string `name:"native-principal-scope" placeholder:"SCOPE" help:"A scope of that principal; action:read and action:write unless given. Repeatable."`
	OIDCIssuer            string   `name:"oidc-issuer" placeholder:"URL" help:"Accept bearer tokens of this OIDC issuer."`
	OIDCAudience          string   `name:"oidc-audience" placeholder:"NAME" help:"The audience that those tokens must name."`
	OpenRegistration      bool     `name:"open-registration" negatable:"" help:"Let anyone register an identity with an Ed25519 key. On in dev."`
	Rooms                 bool     `name:"rooms" negatable:"" help:"Offer the room skills and their page. Give it to apis and workers alike. On in dev."`
	RegistrationRate      int      `name:"registration-rate" default:"120" help:"Most requests a minute to the identity routes, per client address and api."`
	TrustedProxies        []string `name:"trusted-proxy" placeholder:"CIDR" help:"A proxy whose X-Forwarded-For gives the client's address. Repeatable."`
	RequestRate           int      `name:"request-rate" default:"20000" help:"Most requests a second, per principal and api."`
}

func (a *Access) resolve(config *Config) (err error) {
	config.OpenRegistration, config.RegistrationRate, config.RequestRate = a.OpenRegistration, a.RegistrationRate, a.RequestRate
	config.Rooms = a.Rooms
	config.TrustedProxies, err = networks("--trusted-proxy", a.TrustedProxies)
	return errors.Join(err, a.resolveNative(config), a.resolveOIDC(config),
		atLeast("--registration-rate", a.RegistrationRate, 1), atLeast("--request-rate", a.RequestRate, 1))
}

func (a *Access) resolveNative(config *Config) error {
	scopes := entries(a.NativePrincipalScopes)
	if a.NativeBearerTokenFile == "" {
		// A worker may share the API's environment without being given its token.
		return nil
	}
	if len(scopes) == 0 {
		scopes = []string{identity.ScopeRead, identity.ScopeWrite}
	}
	token, err := readToken("--native-bearer-token-file", a.NativeBearerTokenFile)
	config.Native.Token, config.Native.Scopes = token, scopes
	config.Native.Principal = cmp.Or(a.NativePrincipal, defaultPrincipal)
	return errors.Join(err, identity.CheckScopes("--native-principal-scope:", scopes), identity.CheckName("--native-principal:", config.Native.Principal))
}

func (a *Access) resolveOIDC(config *Config) error {
	config.OIDCIssuer, config.OIDCAudience = a.OIDCIssuer, a.OIDCAudience
	switch issuer, err := url.Parse(a.OIDCIssuer); {
	case a.OIDCIssuer == "" && a.OIDCAudience == "":
	case a.OIDCAudience == "":
		return errors.New("--oidc-audience: required with --oidc-issuer, or a token for any other service would be accepted; give this service's audience")
	case err != nil || issuer.Host == "" || issuer.Scheme != "https" && (issuer.Scheme != "http" || !IsLoopback(issuer.Hostname())):
		return errors.New("--oidc-issuer: give the issuer's HTTPS URL, exactly as the iss claim of its tokens has it")
	case issuer.User != nil || strings.ContainsAny(a.OIDCIssuer, "?#"):
		return errors.New("--oidc-issuer: the card publishes this URL, and it may have no user, password, query or fragment")
	}
	return nil
}
