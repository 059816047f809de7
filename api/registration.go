package api

import (
	"net"
	"net/http"
	"net/netip"

	"github.com/labstack/echo/v4"

	"github.com/postrider/postrider/identity"
	"github.com/postrider/postrider/wire"
)

// registrationBytes bounds a body that comes without a credential.
const registrationBytes = 4 << 10

// Registration turns on self-service identities.
type Registration struct {
	Registry *identity.Registry
	// Rate limits each client address.
	Rate *identity.Limiter
	// Proxies are the only ones whose X-Forwarded-For counts.
	Proxies []netip.Prefix
}

func registrationRoutes() []Route {
	return []Route{
		{Method: http.MethodPost, Path: "/api/v1/identity/challenges", Public: true, handle: registering(http.StatusCreated, challenge)},
		{Method: http.MethodPost, Path: "/api/v1/identity/register", Public: true, handle: registering(http.StatusCreated, register)},
		{Method: http.MethodPost, Path: "/api/v1/identity/revoke", Public: true, handle: registering(http.StatusOK, revoke)},
	}
}

func registering[Body any](status int, answer func(*exchange, *identity.Registry, Body) (any, error)) handler {
	return func(s *Server, x *exchange) error {
		open := s.options.Registration
		if open == nil {
			return wire.Errorf(wire.NotFound, "this server does not let callers register; ask its operator for a token")
		}
		if err := open.Rate.Take(open.client(x.Request())); err != nil {
			return err
		}
		x.limits = &wire.Limits{RequestBytes: registrationBytes, Depth: x.limits.Depth}
		var body Body
		if err := x.bind(&body); err != nil {
			return err
		}
		reply, err := answer(x, open.Registry, body)
		if err != nil {
			return err
		}
		x.Response().Header().Set(echo.HeaderCacheControl, "no-store")
		return x.reply(status, reply)
	}
}

// client names the address that a request counts against. An IPv6 customer
// has a whole /64.
func (r *Registration) client(request *http.Request) string {
	trust := []echo.TrustOption{echo.TrustLoopback(false), echo.TrustLinkLocal(false), echo.TrustPrivateNet(false)}
	for _, proxy := range r.Proxies {
		trust = append(trust, echo.TrustIPRange(&net.IPNet{IP: proxy.Masked().Addr().AsSlice(), Mask: net.CIDRMask(proxy.Bits(), proxy.Addr().BitLen())}))
	}
	address, _ := netip.ParseAddr(echo.ExtractIPFromXFFHeader(trust...)(request)) // all that fail share one allowance
	if address = address.Unmap(); address.Is6() {
		return netip.PrefixFrom(address, 64).Masked().String()
	}
	return address.String()
}

type challengeRequest struct {
	PublicKey string `json:"public_key"`
	Purpose   string `json:"purpose"`
}

func challenge(x *exchange, registry *identity.Registry, body challengeRequest) (any, error) {
	return registry.Challenge(x.Request().Context(), body.PublicKey, body.Purpose)
}

func register(x *exchange, registry *identity.Registry, proof identity.Proof) (any, error) {
	issued, err := registry.Register(x.Request().Context(), proof)
	if err != nil {
		return nil, err
	}
	return map[string]any{"principal": issued.Principal, "credential": issued}, nil
}

type revokeRequest struct {
	identity.Proof
	CredentialID string `json:"credential_id"`
}

func revoke(x *exchange, registry *identity.Registry, body revokeRequest) (any, error) {
	revoked, err := registry.Revoke(x.Request().Context(), body.Proof, body.CredentialID)
	return map[string]any{"revoked": revoked}, err
}
