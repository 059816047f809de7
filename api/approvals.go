package api

import (
	"net/http"

	"github.com/postrider/postrider/callbacks"
)

func (s *Server) listApprovals(x *exchange) error {
	var query callbacks.Page
	if err := x.bindQuery(&query); err != nil {
		return err
	}
	page, err := s.options.Tasks.Log().Approvals(x.Request().Context(), x.caller, query.Size, query.Token)
	if err != nil {
		return err
	}
	return x.reply(http.StatusOK, page)
}

func (s *Server) approve(x *exchange) error { return s.decide(x, true) }

func (s *Server) deny(x *exchange) error { return s.decide(x, false) }

func (s *Server) decide(x *exchange, approve bool) error {
	var body struct {
		Reason string `json:"reason"`
	}
	if err := x.bind(&body); err != nil {
		return err
	}
	decision, err := s.options.Tasks.Log().Decide(x.Request().Context(), x.caller, x.param("id"), approve, body.Reason)
	if err != nil {
		return err
	}
	return x.reply(http.StatusOK, decision)
}
