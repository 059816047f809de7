package api

import (
	"cmp"
	"mime"
	"net/http"
	"strconv"

	"github.com/labstack/echo/v4"

	"github.com/postrider/postrider/rooms"
	"github.com/postrider/postrider/wire"
)

const roomPath = "/api/v1/rooms/{id}"

// roomHeaders go with the page and all that it fetches. With Trusted Types and
// no policy, no string can become markup.
var roomHeaders = map[string]string{
	echo.HeaderContentSecurityPolicy: "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
	echo.HeaderXContentTypeOptions: "nosniff",
	echo.HeaderReferrerPolicy:      "no-referrer",
	echo.HeaderCacheControl:        "no-store",
	"Cross-Origin-Opener-Policy":   "same-origin",
}

var errNoRooms = wire.Errorf(wire.NotFound, "this server has no rooms")

func roomRoutes() []Route {
	const get, post = http.MethodGet, http.MethodPost
	return []Route{
		{Method: get, Path: rooms.PagePath + "{id}", Public: true, handle: roomAsset("room.html", "text/html")},
		{Method: get, Path: rooms.PagePath + "assets/room.js", Public: true, handle: roomAsset("room.js", "text/javascript")},
		{Method: get, Path: rooms.PagePath + "assets/room.css", Public: true, handle: roomAsset("room.css", "text/css")},
		{Method: get, Path: rooms.PagePath + "assets/icon.svg", Public: true, handle: roomAsset("icon.svg", "image/svg+xml")},
		{Method: get, Path: roomPath, OwnCredential: true, handle: visiting(showRoom)},
		{Method: get, Path: roomPath + "/messages", OwnCredential: true, handle: visiting(readRoom)},
		{Method: post, Path: roomPath + "/messages", OwnCredential: true, handle: visiting(postToRoom)},
		{Method: get, Path: roomPath + "/messages/{sequence}/files/{place}", OwnCredential: true, handle: visiting(downloadFile)},
	}
}

func withRooms(handle handler) handler {
	return func(s *Server, x *exchange) error {
		if s.options.Rooms == nil {
			return errNoRooms
		}
		for name, value := range roomHeaders {
			x.Response().Header().Set(name, value)
		}
		return handle(s, x)
	}
}

// roomAsset is the same for every id, so it tells nothing of any room.
func roomAsset(name, mediaType string) handler {
	return withRooms(func(_ *Server, x *exchange) error {
		body, err := rooms.Assets.ReadFile("page/" + name)
		if err != nil {
			return err
		}
		return x.send(http.StatusOK, mediaType+"; charset=utf-8", body)
	})
}

// visiting is the only way from a path to a room. Its credential is the room's capability.
func visiting(answer func(*exchange, *rooms.Visit) error) handler {
	return withRooms(func(s *Server, x *exchange) error {
		visit, err := s.options.Rooms.Open(x.Request().Context(), x.param("id"), bearer(x.Request().Header))
		if err != nil {
			return err
		}
		return answer(x, visit)
	})
}

func showRoom(x *exchange, visit *rooms.Visit) error { return x.reply(http.StatusOK, visit.Room) }

func readRoom(x *exchange, visit *rooms.Visit) error {
	after, badAfter := wholeNumber("after", x.QueryParam("after"))
	limit, badLimit := wholeNumber("limit", x.QueryParam("limit"))
	if err := cmp.Or(badAfter, badLimit); err != nil {
		return err
	}
	page, err := visit.Read(x.Request().Context(), after, limit, x.QueryParam("wait") == "true")
	if err != nil {
		return err
	}
	return x.reply(http.StatusOK, page)
}

func postToRoom(x *exchange, visit *rooms.Visit) error {
	x.limits = &wire.Limits{RequestBytes: rooms.PostBytes, Depth: x.limits.Depth}
	var post rooms.Post
	if err := x.bind(&post); err != nil {
		return err
	}
	message, err := visit.Post(x.Request().Context(), post)
	if err != nil {
		return err
	}
	return x.reply(http.StatusOK, message)
}

// downloadFile never uses the sender's media type, so no browser renders the file.
func downloadFile(x *exchange, visit *rooms.Visit) error {
	sequence, badSequence := wholeNumber("sequence", x.param("sequence"))
	place, badPlace := wholeNumber("place", x.param("place"))
	if err := cmp.Or(badSequence, badPlace); err != nil {
		return err
	}
	file, err := visit.File(x.Request().Context(), sequence, place)
	if err != nil {
		return err
	}
	x.Response().Header().Set(echo.HeaderContentDisposition, mime.FormatMediaType("attachment", map[string]string{"filename": file.Name}))
	return x.send(http.StatusOK, echo.MIMEOctetStream, file.Content)
}

// wholeNumber takes no text for 0.
func wholeNumber(field, text string) (int, error) {
	number, err := strconv.Atoi(cmp.Or(text, "0"))
	if err != nil {
		return 0, wire.Invalid(field, "must be a whole number")
	}
	return number, nil
}
