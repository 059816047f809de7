// Package console is the operator's pages: views of package operations, rendered
// on the server from embedded templates.
package console

import (
	"embed"
	"net/http"

	"github.com/postrider/postrider/operations"
)

// Path is where the console is served. Its cookies go nowhere else.
const Path = "/console/"

const (
	formBytes = 16 << 10
	policy    = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

//go:embed assets pages
var files embed.FS

type console struct {
	operator *operations.Operator
	monitor  *operations.Monitor
	sessions sessions
}

// New returns the handler of everything under Path. token is the operator's credential.
func New(operator *operations.Operator, monitor *operations.Monitor, token string) http.Handler {
	c := &console{operator: operator, monitor: monitor, sessions: sessions{token}}

	private := http.NewServeMux()
	private.Handle("GET /console/{$}", page("overview", c.overview))
	private.Handle("GET /console/endpoints", page("endpoints", c.endpoints))
	private.Handle("GET /console/deliveries", page("deliveries", c.deliveries))
	private.Handle("GET /console/tasks", page("tasks", c.tasks))
	private.Handle("GET /console/tasks/{key}", page("task", c.task))
	private.Handle("GET /console/dead-letters", page("dead-letters", c.deadLetters))
	private.Handle("GET /console/approvals", page("approvals", c.approvals))
	private.Handle("GET /console/", page("error", func(*http.Request) (any, error) { return nil, errNoPage }))
	private.Handle("POST /console/endpoints/pause", action(c.pauseEndpoint))
	private.Handle("POST /console/endpoints/resume", action(c.resumeEndpoint))
	private.Handle("POST /console/endpoints/replay", action(c.replayEndpoint))
	private.Handle("POST /console/tasks/{key}/cancel", action(c.cancel))
	private.Handle("POST /console/tasks/{key}/resume", action(c.resume))
	private.Handle("POST /console/tasks/{key}/replay", action(c.replay))
	private.Handle("POST /console/approvals/{id}/approve", action(c.decide(true)))
	private.Handle("POST /console/approvals/{id}/deny", action(c.decide(false)))
	private.HandleFunc("POST /console/logout", c.sessions.logOut)

	routes := http.NewServeMux()
	routes.Handle("GET /console/assets/{file}", http.StripPrefix(Path, http.FileServerFS(files)))
	routes.HandleFunc("GET /console/login", func(w http.ResponseWriter, r *http.Request) { askForToken(w, r, http.StatusOK, Path, "") })
	routes.HandleFunc("POST /console/login", c.sessions.logIn)
	routes.Handle("/", c.sessions.require(private))

	guarded := http.MaxBytesHandler(http.NewCrossOriginProtection().Handler(routes), formBytes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		guarded.ServeHTTP(w, r)
	})
}
