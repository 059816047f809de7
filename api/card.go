package api

import (
	"context"
	"net/http"

	"github.com/postrider/postrider/actions"
)

type object = map[string]any

// documents are the public documents, built once.
type documents struct{ card object }

func (s *Server) publish() error {
	s.documents.card = s.card(s.options.Skills.Skills())
	return nil
}

func (s *Server) card(skills []*actions.Skill) object {
	o := s.options
	var listed []object
	for _, skill := range skills {
		listed = append(listed, object{"id": skill.ID, "name": skill.Name, "description": skill.Description, "tags": skill.Tags})
	}
	return object{
		"name": o.Name, "description": "A durable A2A server.", "version": o.Version,
		"supportedInterfaces": []object{
			{"url": o.BaseURL + a2aPath, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"},
			{"url": o.BaseURL + a2aPath, "protocolBinding": "HTTP+JSON", "protocolVersion": "1.0"},
		},
		"capabilities":      object{"streaming": true, "pushNotifications": o.Push},
		"securitySchemes":   object{"aipBearer": object{"httpAuthSecurityScheme": object{"scheme": "Bearer"}}},
		"defaultInputModes": []string{"*/*"}, "defaultOutputModes": []string{"*/*"}, "skills": listed,
	}
}

func extendedCard(_ context.Context, s *Server, c call) (any, error) {
	var allowed []*actions.Skill
	for _, skill := range s.options.Skills.Skills() {
		if skill.Allows(c.caller) == nil {
			allowed = append(allowed, skill)
		}
	}
	return s.card(allowed), nil
}

func (s *Server) publicCard(x *exchange) error { return x.reply(http.StatusOK, s.documents.card) }

func (s *Server) index(x *exchange) error {
	return x.reply(http.StatusOK, object{"name": s.options.Name, "agent_card": s.options.BaseURL + cardPath})
}

func (s *Server) discovery(x *exchange) error { return s.index(x) }

func (s *Server) jwks(x *exchange) error { return x.reply(http.StatusOK, object{"keys": []object{}}) }

func (s *Server) webhookKeys(x *exchange) error {
	return x.reply(http.StatusOK, object{"keys": s.options.Signer.PublicKeys()})
}
