package api

import (
	"errors"
	"net/http"
	"strings"

	"github.com/postrider/postrider/wire"
)

// pageQuery is the query of a list under /api/v1.
type pageQuery struct {
	PageSize  *wire.Int `json:"page_size"`
	PageToken string    `json:"page_token"`
}

var pageFields = map[string]string{"pageSize": "page_size", "pageToken": "page_token"}

// respell makes a refusal of A2A's paging fields name those of a pageQuery.
func respell(err error) error {
	refusal, refused := errors.AsType[*wire.Error](err)
	if !refused || pageFields[refusal.Field] == "" {
		return err
	}
	return wire.Invalid(pageFields[refusal.Field], "%s", strings.TrimPrefix(refusal.Message, refusal.Field+" "))
}

func (s *Server) listApprovals(x *exchange) error {
	var query pageQuery
	if err := x.bindQuery(&query); err != nil {
		return err
	}
	page, err := s.options.Tasks.Log().Approvals(x.Request().Context(), x.caller, query.PageSize, query.PageToken)
	if err != nil {
		return respell(err)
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
