package console

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"
)

const sessionLife = 12 * time.Hour

// sessions are cookies that hold their own end, signed with the token. So any
// replica accepts one, a new token ends all, and none gives the token away.
type sessions struct{ token string }

func (s sessions) sign(text string) string {
	mac := hmac.New(sha256.New, []byte(s.token))
	mac.Write([]byte("postrider/console/v1 " + text))
	return hex.EncodeToString(mac.Sum(nil))
}

// Cookies ignore ports, so consoles on one host need names of their own.
func (s sessions) name() string { return "postrider-session-" + s.sign("name")[:8] }

func (s sessions) valid(r *http.Request) bool {
	cookie, err := r.Cookie(s.name())
	if err != nil {
		return false
	}
	end, signature, _ := strings.Cut(cookie.Value, ".")
	seconds, err := strconv.ParseInt(end, 10, 64)
	return err == nil && hmac.Equal([]byte(signature), []byte(s.sign(end))) && time.Now().Unix() < seconds
}

func (s sessions) require(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case s.valid(r):
			next.ServeHTTP(w, r)
		case r.Method == http.MethodGet:
			askForToken(w, r, http.StatusForbidden, r.URL.RequestURI(), "")
		default:
			askForToken(w, r, http.StatusForbidden, back(r), "Nothing was changed, since you are not logged in.")
		}
	})
}

func (s sessions) logIn(w http.ResponseWriter, r *http.Request) {
	// Comparing signatures hides even the token's length.
	if given := (sessions{strings.TrimSpace(r.PostFormValue("token"))}); !hmac.Equal([]byte(given.sign("")), []byte(s.sign(""))) {
		askForToken(w, r, http.StatusForbidden, back(r), "That is not this console's token.")
		return
	}
	end := strconv.FormatInt(time.Now().Add(sessionLife).Unix(), 10)
	setCookie(w, r, s.name(), end+"."+s.sign(end), sessionLife)
	http.Redirect(w, r, back(r), http.StatusSeeOther)
}

func (s sessions) logOut(w http.ResponseWriter, r *http.Request) {
	setCookie(w, r, s.name(), "", -time.Second)
	http.Redirect(w, r, Path+"login", http.StatusSeeOther)
}

func askForToken(w http.ResponseWriter, r *http.Request, status int, back, problem string) {
	render(w, r, status, "login", struct{ Back, Problem string }{back, problem})
}

func setCookie(w http.ResponseWriter, r *http.Request, name, value string, life time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: name, Value: value, Path: Path, MaxAge: int(life.Seconds()), HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: strings.HasPrefix(r.Header.Get("Origin"), "https://"), // TLS ends at a proxy.
	})
}

// back is the page that a form asks to return to, if that is one of the console's.
func back(r *http.Request) string {
	asked := r.PostFormValue("back")
	if to, _, _ := strings.Cut(asked, "?"); strings.HasPrefix(to, Path) && to == path.Clean(to) && !strings.Contains(to, `\`) {
		return asked
	}
	return Path
}
