package api

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/postrider/postrider/internal/eventlog"
	"github.com/postrider/postrider/tasks"
	"github.com/postrider/postrider/wire"
	"github.com/postrider/postrider/wire/v03"
)

const (
	// keepAliveEvery is well under the idle timeouts of common proxies.
	keepAliveEvery = 15 * time.Second
	// firstEventPatience is how long headers wait for a first event or an error.
	// Only a resumed stream that is already caught up has neither.
	firstEventPatience = 50 * time.Millisecond
)

var (
	// No blank line follows the comment: once they have seen an id, some clients
	// take every blank line for an event, and fail on its empty data.
	keepAlive  = []byte(": keep-alive\n")
	endOfEvent = []byte("\n\n")
)

// framing is how a binding writes the data of a server-sent event.
type framing struct {
	prefix, suffix []byte
	v03            bool
	// failure returns the data of the error that ends a stream early.
	failure func(*exchange, *wire.Error) any
}

// stream relays events until the last. An error before the first is returned,
// to become a plain reply. While it waits it holds no buffer of its own.
func (x *exchange) stream(stream *tasks.Stream, f framing) error {
	defer stream.Close()
	ctx := x.Request().Context()
	events, err := stream.Next(ctx, firstEventPatience)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	header := x.Response().Header()
	header.Set(echo.HeaderContentType, "text/event-stream")
	header.Set(echo.HeaderCacheControl, "no-cache")
	header.Set("X-Accel-Buffering", "no")
	x.Response().WriteHeader(http.StatusOK)
	for ; err == nil; events, err = stream.Next(ctx, keepAliveEvery) {
		if err := x.writeEvents(stream, events, f); err != nil {
			return err
		}
	}
	if errors.Is(err, io.EOF) || ctx.Err() != nil {
		return nil
	}
	return x.writeFailure(err, f)
}

func (x *exchange) writeEvents(stream *tasks.Stream, events []eventlog.Event, f framing) error {
	if len(events) == 0 {
		return x.flush(keepAlive)
	}
	pieces := make([][]byte, 0, 5*len(events))
	for _, event := range events {
		body := event.Body
		if f.v03 {
			var err error
			if body, err = v03.ConvertEvent(body, stream.Ends(event)); err != nil {
				return errors.Join(err, x.writeFailure(err, f))
			}
		}
		// Encoded JSON holds no line break, so one data line carries it.
		pieces = append(pieces, []byte("id: "+strconv.Itoa(event.Seq)+"\ndata: "), f.prefix, body, f.suffix, endOfEvent)
	}
	return x.flush(pieces...)
}

// writeFailure gives its event no id, so that a client resumes after the last real one.
func (x *exchange) writeFailure(cause error, f framing) error {
	body, err := wire.Encode(f.failure(x, x.refusal(cause)))
	if err != nil {
		return err
	}
	return x.flush([]byte("data: "), body, endOfEvent)
}

func (x *exchange) flush(pieces ...[]byte) error {
	if err := x.write(pieces...); err != nil {
		return err
	}
	if err := http.NewResponseController(x.Response().Writer).Flush(); err != nil {
		return err
	}
	x.setWriteDeadline(time.Time{})
	return nil
}
