package server

import (
	"time"

	"github.com/postrider/postrider/api"
	"github.com/postrider/postrider/identity"
)

func (p *process) newAuthenticator() *identity.Authenticator {
	config := p.config
	auth := &identity.Authenticator{
		StaticToken: config.Native.Token, Static: identity.Caller{Principal: config.Native.Principal, Scopes: config.Native.Scopes},
		Stored: identity.NewCache(p.db), OpenRegistration: config.OpenRegistration,
		Rate: identity.NewLimiter(config.RequestRate, time.Second, "a second for each principal"),
	}
	if config.OIDCIssuer != "" {
		auth.OIDC = identity.NewIssuer(config.OIDCIssuer, config.OIDCAudience)
	}
	return auth
}

func (p *process) newRegistration() *api.Registration {
	if !p.config.OpenRegistration {
		return nil
	}
	return &api.Registration{
		Registry: &identity.Registry{DB: p.db, ServiceID: p.config.ServiceID}, Proxies: p.config.TrustedProxies,
		Rate: identity.NewLimiter(p.config.RegistrationRate, time.Minute, "a minute for each address"),
	}
}
