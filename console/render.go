package console

import (
	"bytes"
	"errors"
	"html/template"
	"io/fs"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/wire"
)

// noticeCookie carries what an action did to the page that follows it.
const noticeCookie = "postrider-notice"

var (
	templates = parseTemplates()
	errNoPage = wire.Errorf(wire.NotFound, "there is no such page")
)

func parseTemplates() map[string]*template.Template {
	names, _ := fs.Glob(files, "pages/*.html") // The pattern is well formed.
	parsed := map[string]*template.Template{}
	for _, name := range names {
		parsed[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.New("layout.tmpl").Funcs(formats).ParseFS(files, "pages/*.tmpl", name))
	}
	return parsed
}

// view is what every template gets.
type view struct {
	Name, Notice string
	URL          *url.URL
	Data         any
}

// Asked returns a parameter of the page's query.
func (v view) Asked(name string) string { return v.URL.Query().Get(name) }

// With returns the page's address with one parameter changed.
func (v view) With(name, value string) string {
	query := v.URL.Query()
	query.Set(name, value)
	return v.URL.Path + "?" + query.Encode()
}

func page(name string, read func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if data, err := read(r); err != nil {
			fail(w, r, err)
		} else {
			render(w, r, http.StatusOK, name, data)
		}
	}
}

// action makes a change, logs it, and returns to the form's page with a notice.
func action(change func(*http.Request) (notice string, err error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.ParseForm() != nil {
			fail(w, r, wire.Errorf(wire.InvalidRequest, "the form is damaged, or larger than %d bytes", formBytes))
			return
		}
		notice, err := change(r)
		if err != nil {
			fail(w, r, err)
			return
		}
		slog.Info("the operator made a change", "path", r.URL.Path, "result", notice)
		setCookie(w, r, noticeCookie, url.QueryEscape(notice), time.Minute)
		http.Redirect(w, r, back(r), http.StatusSeeOther)
	}
}

func fail(w http.ResponseWriter, r *http.Request, err error) {
	status, message := http.StatusBadRequest, err.Error()
	switch refusal, refused := errors.AsType[*wire.Error](err); {
	case r.Context().Err() != nil:
		return
	case refused && (refusal.Reason == wire.NotFound || refusal.Reason == wire.TaskNotFound):
		status = http.StatusNotFound
	case refused:
	case postgres.Unavailable(err):
		status, message = http.StatusServiceUnavailable, "Postgres does not answer"
	default:
		slog.Error("the console failed", "path", r.URL.Path, "error", err)
		status, message = http.StatusInternalServerError, "an internal error, whose cause is in this process's log"
	}
	render(w, r, status, "error", struct{ Title, Message, Back string }{http.StatusText(status), message, back(r)})
}

func render(w http.ResponseWriter, r *http.Request, status int, name string, data any) {
	shown := view{Name: name, URL: r.URL, Data: data}
	if cookie, err := r.Cookie(noticeCookie); err == nil {
		shown.Notice, _ = url.QueryUnescape(cookie.Value) // A damaged notice is left out.
		setCookie(w, r, noticeCookie, "", -time.Second)
	}
	var html bytes.Buffer
	if err := templates[name].Execute(&html, shown); err != nil {
		slog.Error("the console failed", "page", name, "error", err)
		http.Error(w, "this page could not be made", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = html.WriteTo(w) // The browser may have left.
}
