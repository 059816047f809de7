package dev

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postrider/postrider/actions"
	"github.com/postrider/postrider/actions/skillfile"
	"github.com/postrider/postrider/internal/settings"
	"github.com/postrider/postrider/wire"
)

const (
	demoText    = "Hello, Postrider"
	demoTimeout = time.Minute
	sendPath    = "/a2a/v1/message:send"
	keysPath    = "/.well-known/webhook-keys.json"
)

// demo is a client's whole part, done over HTTP as any client would do it.
type demo struct {
	baseURL  string
	config   *settings.Config
	receiver *webhook
	screen   *screen
}

// run sends one message, and returns nil once its last callback has verified.
func (d demo) run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, demoTimeout)
	defer cancel()

	var published struct {
		Keys []string `json:"keys"`
	}
	if err := d.call(ctx, http.MethodGet, keysPath, nil, &published); err != nil {
		return err
	}
	skill, what := "", strconv.Quote(demoText)
	if d.config.SkillsFile != "" || d.config.Upstream != "" {
		// The user's own action may have effects, so only the user starts it.
		skill, what = actions.HealthID, "a health check, which starts none of your skills,"
	}
	d.screen.ready(d.baseURL, d.receiver.origin, what)
	if err := d.receiver.serve(d.config.Native.Principal, published.Keys, d.config.Limits); err != nil {
		return err
	}

	send := sendRequest(wire.NewID(), skill, demoText, d.receiver.origin+d.receiver.demoPath)
	send.Configuration.ReturnImmediately = true
	body, err := wire.Encode(send)
	if err != nil {
		return err
	}
	if err := d.call(ctx, http.MethodPost, sendPath, body, &struct{}{}); err != nil {
		return err
	}
	select {
	case err := <-d.receiver.demoOutcome:
		return err
	case <-ctx.Done():
		return fmt.Errorf("its last callback did not arrive within %s; --log-level debug shows more", demoTimeout)
	}
}

// skillToTry is the skill that the user's first message must name, if it must name one.
func skillToTry(config *settings.Config) string {
	if config.SkillsFile == "" || config.Upstream != "" || config.DefaultSkill != "" {
		return ""
	}
	if entries, _ := skillfile.Parse(config.SkillsFile, config.SkillsText); len(entries) > 1 { // The server has accepted the file.
		return entries[0].Skill.ID
	}
	return ""
}

func sendRequest(messageID, skill, text, webhook string) wire.SendRequest {
	var metadata wire.Metadata
	if skill != "" {
		aip, _ := wire.Encode(map[string]string{"capability_id": skill}) // Plain strings always encode.
		metadata = wire.Metadata{"aip": aip}
	}
	return wire.SendRequest{
		Metadata:      metadata,
		Message:       &wire.Message{MessageID: messageID, Role: wire.RoleUser, Parts: []wire.Part{wire.TextPart(text)}},
		Configuration: wire.SendConfiguration{PushConfig: &wire.PushConfig{URL: webhook}},
	}
}

func (d demo) call(ctx context.Context, method, path string, body []byte, reply any) error {
	request, err := http.NewRequestWithContext(ctx, method, d.baseURL+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+d.config.Native.Token)
	request.Header.Set("Content-Type", "application/json")
	// Unlike the default transport, this one never hands the token to a proxy.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return json.Unmarshal(answer, reply)
}
