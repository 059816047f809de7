package api

import (
	"net/http"

	"github.com/postrider/postrider/wire"
)

// pageQuery is the query of a list under /api/v1.
type pageQuery struct {
	PageSize  *wire.Int `json:"page_size"`
	PageToken string    `json:"page_token"`
}

func (s *Server) listApprovals(x *exchange) error {
	var query pageQuery
	if err := x.bindQuery(&query); err != nil {
		return err
	}
	page, err := s.options.Tasks.Log().Approvals(x.Request().Context(), x.caller, query.PageSize, query.PageToken)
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
