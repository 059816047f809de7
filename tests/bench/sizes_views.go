package main

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os/exec"
	"regexp"
	"strings"

	"github.com/postrider/postrider/tests/rig"
)

var adminAddress = regexp.MustCompile(`admin=(http://\S+)`)

// consoleSession is a client that has logged in to the console.
type consoleSession struct {
	url    string
	client *http.Client
}

func (s *stage) logIn(token string) consoleSession {
	jar, err := cookiejar.New(nil)
	rig.Check(s, err)
	session := consoleSession{adminAddress.FindStringSubmatch(s.api.Log())[1] + "/console/", &http.Client{Jar: jar}}
	s.readPage(session.client.PostForm(session.url+"login", url.Values{"token": {token}})) //nolint:bodyclose // readPage does.
	return session
}

func (s *stage) readPage(response *http.Response, err error) string {
	rig.Check(s, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		s.Fatalf("%s got HTTP %d: %v", response.Request.URL.Path, response.StatusCode, err)
	}
	return string(page)
}

// timeViews times what an operator sees of a task.
func (s *survey) timeViews(c column, id string) {
	s.timeCommand(c, "postrider tasks get", "", id, "tasks", "get", id, "--postgres-url="+s.cluster.DatabaseURL)
	key := s.cluster.Strings("SELECT key::text FROM tasks WHERE id = $1", id)[0]
	c.time("console, task page", func() {
		if !strings.Contains(s.readPage(s.console.client.Get(s.console.url+"tasks/"+key)), id) { //nolint:bodyclose // readPage does.
			s.Fatalf("the page of task %s does not name it", id)
		}
	})
}

func (s *survey) timeSendCommand(c column, text string) {
	s.timeCommand(c, "postrider send", text, text[:26], "send", "--skill="+rig.Echo, "--server="+s.api.URL(), "--token="+s.cluster.Token, "-")
}

// timeCommand times a run of postrider, which must print want.
func (s *survey) timeCommand(c column, row, input, want string, args ...string) {
	command := exec.CommandContext(s.ctx, rig.Binary(s, "postrider"), args...)
	command.Stdin = strings.NewReader(input)
	c.time(row, func() {
		if output, err := command.CombinedOutput(); err != nil || !strings.Contains(string(output), want) {
			s.Fatalf("%s did not print %s: %v: %.500s", row, want, err, output)
		}
	})
}
