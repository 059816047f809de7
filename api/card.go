package api

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/postrider/postrider/actions"
	"github.com/postrider/postrider/identity"
)

const (
	bearerScheme    = "aipBearer"
	oidcScheme      = "oidc"
	cardDescription = "A durable A2A server: every update of a task is stored, streamed and delivered in order."
)

// card is the agent card. The SDKs disagree on whether an empty string, list or
// object is signed, so it holds none. Fields marked 0.3 are set by with03 alone.
type card struct {
	Name                 string                    `json:"name"`
	Description          string                    `json:"description"`
	Version              string                    `json:"version,omitempty"`
	Interfaces           []cardInterface           `json:"supportedInterfaces"`
	Capabilities         capabilities              `json:"capabilities"`
	SecuritySchemes      map[string]securityScheme `json:"securitySchemes"`
	SecurityRequirements []securityRequirement     `json:"securityRequirements"`
	DefaultInputModes    []string                  `json:"defaultInputModes"`
	DefaultOutputModes   []string                  `json:"defaultOutputModes"`
	Skills               []cardSkill               `json:"skills,omitzero"`

	URL03             string                `json:"url,omitempty"`
	ProtocolVersion03 string                `json:"protocolVersion,omitempty"`
	Transport03       string                `json:"preferredTransport,omitempty"`
	Security03        []map[string][]string `json:"security,omitempty"`
	Extended03        bool                  `json:"supportsAuthenticatedExtendedCard,omitzero"`

	Signatures []cardSignature `json:"signatures,omitempty"`
}

type cardInterface struct {
	URL     string `json:"url"`
	Binding string `json:"protocolBinding"`
	Version string `json:"protocolVersion"`
}

type capabilities struct {
	Streaming    bool `json:"streaming"`
	Push         bool `json:"pushNotifications"`
	ExtendedCard bool `json:"extendedAgentCard"`
}

type securityScheme struct {
	HTTP     map[string]string `json:"httpAuthSecurityScheme,omitempty"`
	OIDC     map[string]string `json:"openIdConnectSecurityScheme,omitempty"`
	URL03    string            `json:"openIdConnectUrl,omitempty"`
	Type03   string            `json:"type,omitempty"`
	Scheme03 string            `json:"scheme,omitempty"`
}

type securityRequirement struct {
	Schemes map[string]scopeList `json:"schemes"`
}

type scopeList struct {
	List []string `json:"list"`
}

type cardSkill struct {
	ID                   string                `json:"id"`
	Name                 string                `json:"name"`
	Description          string                `json:"description"`
	Tags                 []string              `json:"tags"`
	Examples             []string              `json:"examples,omitempty"`
	InputModes           []string              `json:"inputModes,omitempty"`
	OutputModes          []string              `json:"outputModes,omitempty"`
	SecurityRequirements []securityRequirement `json:"securityRequirements"`
}

// card returns the unsigned 1.0 card that offers skills.
func (s *Server) card(skills []*actions.Skill) card {
	o := s.options
	c := card{
		Name: o.Name, Description: cardDescription, Version: o.Version, Interfaces: s.interfaces(),
		Capabilities:         capabilities{Streaming: true, Push: o.Push, ExtendedCard: true},
		SecuritySchemes:      map[string]securityScheme{bearerScheme: {HTTP: map[string]string{"scheme": "Bearer"}}},
		SecurityRequirements: s.requiring(identity.ScopeRead, identity.ScopeWrite),
		DefaultInputModes:    anyMode, DefaultOutputModes: anyMode,
	}
	for _, skill := range skills {
		c.Skills = append(c.Skills, s.describe(skill))
	}
	if issuer := o.Auth.OIDC; issuer != nil {
		discovery := strings.TrimSuffix(issuer.URL, "/") + "/.well-known/openid-configuration"
		c.SecuritySchemes[oidcScheme] = securityScheme{OIDC: map[string]string{"openIdConnectUrl": discovery}}
	}
	return c
}

// anyMode names the common types first, for clients that do not read a wildcard.
var anyMode = []string{"text/plain", "application/json", "*/*"}

func (s *Server) interfaces() []cardInterface {
	endpoint := s.options.BaseURL + a2aPath
	list := []cardInterface{{endpoint, "JSONRPC", version10}, {endpoint, "HTTP+JSON", version10}}
	if s.options.GRPCAddress != "" {
		list = append(list, cardInterface{s.grpcTarget(), "GRPC", version10})
	}
	return append(list, cardInterface{endpoint, "JSONRPC", version03})
}

// grpcTarget has no scheme, because the SDKs hand it to gRPC as it stands.
func (s *Server) grpcTarget() string {
	host, port, _ := net.SplitHostPort(s.options.GRPCAddress) // a listener's own address
	if base, err := url.Parse(s.options.BaseURL); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		host = base.Hostname()
	}
	return net.JoinHostPort(host, port)
}

// describe fills in what the specification requires and a skill may leave out.
func (s *Server) describe(skill *actions.Skill) cardSkill {
	name, tags := cmp.Or(skill.Name, skill.ID), withoutEmpty(skill.Tags)
	if len(tags) == 0 {
		tags = []string{skill.ID}
	}
	return cardSkill{
		ID: skill.ID, Name: name, Description: cmp.Or(skill.Description, name), Tags: tags,
		Examples: withoutEmpty(skill.Examples), InputModes: withoutEmpty(skill.InputModes), OutputModes: withoutEmpty(skill.OutputModes),
		SecurityRequirements: s.requiring(append([]string{identity.ScopeWrite}, withoutEmpty(skill.Scopes)...)...),
	}
}

func withoutEmpty(texts []string) []string {
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return text == "" })
}

// requiring lists the schemes, any one of which will do.
func (s *Server) requiring(scopes ...string) []securityRequirement {
	either := []securityRequirement{{Schemes: map[string]scopeList{bearerScheme: {List: scopes}}}}
	if s.options.Auth.OIDC != nil {
		either = append(either, securityRequirement{Schemes: map[string]scopeList{oidcScheme: {List: scopes}}})
	}
	return either
}

var types03 = map[string]string{bearerScheme: "http", oidcScheme: "openIdConnect"}

// with03 returns the card with the fields that a 0.3 client reads.
func (c card) with03() card {
	c.URL03, c.ProtocolVersion03, c.Transport03, c.Extended03 = c.Interfaces[0].URL, "0.3.0", "JSONRPC", true
	schemes := map[string]securityScheme{}
	for _, requirement := range c.SecurityRequirements {
		for name, scopes := range requirement.Schemes {
			scheme := c.SecuritySchemes[name]
			scheme.Type03, scheme.Scheme03, scheme.URL03 = types03[name], scheme.HTTP["scheme"], scheme.OIDC["openIdConnectUrl"]
			schemes[name], c.Security03 = scheme, append(c.Security03, map[string][]string{name: scopes.List})
		}
	}
	c.SecuritySchemes = schemes
	return c
}

func extendedCard(ctx context.Context, s *Server, c call) (any, error) {
	if err := cmp.Or(c.caller.Require(identity.ScopeRead), c.decode(new(struct{}))); err != nil {
		return nil, err
	}
	allowed := slices.DeleteFunc(slices.Clone(s.options.Skills.Skills()), func(skill *actions.Skill) bool { return skill.Allows(c.caller) != nil })
	extended := s.card(allowed)
	if !c.v03 {
		return s.signed(ctx, extended)
	}
	if extended.Skills == nil {
		// 0.3 clients need the list even when it is empty, and no one form of that verifies everywhere.
		extended.Skills = []cardSkill{}
		return extended.with03(), nil
	}
	return s.signedWith03(ctx, extended)
}
