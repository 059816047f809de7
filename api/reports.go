package api

import (
	"bytes"
	"errors"
	"io"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postrider/postrider/wire"
)

// report takes output from a detached action. Its credential is a report token.
func (s *Server) report(x *exchange) error {
	request := x.Request()
	head, err := s.options.Tasks.Log().Reporter(request.Context(), bearer(request.Header))
	if err != nil {
		return err
	}
	body, err := x.readBody()
	if err == nil {
		err = x.limits.CheckDepth(body)
	}
	if err != nil {
		return err
	}
	events, err := decodeItems(body)
	if err != nil {
		return err
	}
	if err := s.options.Tasks.Report(request.Context(), head, request.Header.Get("Idempotency-Key"), events); err != nil {
		return err
	}
	return x.reply(http.StatusOK, jsontext.Value(`{"status":"committed"}`))
}

// decodeItems reads one item, one per line, or a list of them.
func decodeItems(body []byte) (events []wire.Event, err error) {
	values := jsontext.NewDecoder(bytes.NewBuffer(bytes.TrimPrefix(body, []byte("\ufeff"))), jsontext.AllowDuplicateNames(true))
	for {
		value, err := values.ReadValue()
		switch {
		case errors.Is(err, io.EOF) && len(events) == 0:
			return nil, wire.Invalid("the body", "must hold a statusUpdate, an artifactUpdate or a message")
		case errors.Is(err, io.EOF):
			return events, nil
		case err != nil:
			return nil, wire.Errorf(wire.ParseError, "invalid JSON after byte %d", values.InputOffset())
		}
		items := make([]wire.Event, 1)
		if value.Kind() == '[' {
			err = wire.Decode(value, &items)
		} else {
			err = wire.Decode(value, &items[0])
		}
		if err != nil {
			return nil, err
		}
		events = append(events, items...)
	}
}
