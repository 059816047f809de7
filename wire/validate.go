package wire

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
)

// CheckSend validates a send, and normalises its parts.
func (l Limits) CheckSend(req *SendRequest) error {
	message := req.Message
	if message == nil {
		return Invalid("message", "is required")
	}
	if message.Role != RoleUser {
		return Invalid("message.role", "must be %s", RoleUser)
	}
	return cmp.Or(
		l.checkMessage("message", message),
		l.CheckOptionalID("message.taskId", message.TaskID),
		l.CheckOptionalID("message.contextId", message.ContextID),
		CheckHistoryLength("configuration.historyLength", req.Configuration.HistoryLength),
	)
}

// CheckOutput validates an event from an action. It fills in what an action
// may leave out: the ids of messages and artifacts, and a message's role.
func (l Limits) CheckOutput(event Event) error {
	if event.Task != nil || count(event.Message != nil, event.StatusUpdate != nil, event.ArtifactUpdate != nil) != 1 {
		return Invalid("the item", "must hold exactly one of statusUpdate, artifactUpdate and message")
	}
	switch {
	case event.Message != nil:
		return l.checkAgentMessage("message", event.Message)
	case event.StatusUpdate != nil:
		status := event.StatusUpdate.Status
		if status.State.Number() == 0 {
			return Invalid("statusUpdate.status.state", "must be a state such as %s", Working)
		}
		if status.Message == nil {
			return nil
		}
		return l.checkAgentMessage("statusUpdate.status.message", status.Message)
	default:
		artifact := &event.ArtifactUpdate.Artifact
		if artifact.ArtifactID == "" && !event.ArtifactUpdate.Append {
			artifact.ArtifactID = NewID()
		}
		return cmp.Or(
			l.CheckID("artifactUpdate.artifact.artifactId", artifact.ArtifactID),
			checkParts("artifactUpdate.artifact", artifact.Parts),
		)
	}
}

func (l Limits) checkAgentMessage(field string, message *Message) error {
	if message.MessageID == "" {
		message.MessageID = NewID()
	}
	message.Role = cmp.Or(message.Role, RoleAgent)
	if message.Role != RoleAgent && message.Role != RoleUser {
		return Invalid(field+".role", "must be %s", RoleAgent)
	}
	return l.checkMessage(field, message)
}

func (l Limits) checkMessage(field string, message *Message) error {
	return cmp.Or(l.CheckID(field+".messageId", message.MessageID), checkParts(field, message.Parts))
}

func checkParts(field string, parts []Part) error {
	if len(parts) == 0 {
		return Invalid(field+".parts", "must hold at least one part")
	}
	for i := range parts {
		if member, fault := parts[i].normalise(); fault != "" {
			if name := parts[i].Filename; name != "" {
				fault += fmt.Sprintf(" (file %.100q)", name)
			}
			return Invalid(fmt.Sprintf("%s.parts[%d]%s", field, i, member), "%s", fault)
		}
	}
	return nil
}

func (p *Part) normalise() (member, fault string) {
	others := count(p.Text != nil, p.Raw != nil, p.URL != nil)
	if others > 0 && p.Data.Kind() == 'n' {
		p.Data = nil // encoders that write every field mean "not set"
	}
	if others+count(p.Data != nil) != 1 {
		return "", "must hold exactly one of text, raw, url and data"
	}
	if p.URL != nil && *p.URL == "" {
		return ".url", "must not be empty"
	}
	if p.Raw != nil {
		content, err := p.Bytes()
		if err != nil {
			return ".raw", "must be base64"
		}
		p.Raw = new(base64.StdEncoding.EncodeToString(content))
	}
	return "", ""
}

// Bytes decodes Raw, in either alphabet and with or without padding.
func (p *Part) Bytes() ([]byte, error) {
	encoding, text := base64.RawStdEncoding, strings.TrimRight(*p.Raw, "=\r\n")
	if strings.ContainsAny(text, "-_") {
		encoding = base64.RawURLEncoding
	}
	return encoding.DecodeString(text)
}

// CheckPushConfig validates all of a push config but its destination. Field
// names in errors start with prefix.
func (l Limits) CheckPushConfig(prefix string, config *PushConfig) error {
	switch {
	case config.URL == "":
		return Invalid(prefix+"url", "is required")
	case len(config.URL) > l.URLBytes:
		return Invalid(prefix+"url", "is longer than %d bytes", l.URLBytes)
	}
	return cmp.Or(l.CheckOptionalID(prefix+"id", config.ID), l.CheckPushSecrets(prefix, config.Token, config.Authentication))
}

// CheckPushSecrets validates the values that become a callback's headers.
func (l Limits) CheckPushSecrets(prefix, token string, auth *Authentication) error {
	if err := l.checkHeaderValue(prefix+"token", token); err != nil || auth == nil || *auth == (Authentication{}) {
		return err
	}
	if len(auth.Scheme) > l.IDBytes || !httpguts.ValidHeaderFieldName(auth.Scheme) {
		return Invalid(prefix+"authentication.scheme", "must be one word, such as Bearer")
	}
	return l.checkHeaderValue(prefix+"authentication.credentials", auth.Credentials)
}

func (l Limits) checkHeaderValue(field, value string) error {
	switch {
	case len(value) > l.CredentialBytes:
		return Invalid(field, "is longer than %d bytes", l.CredentialBytes)
	case strings.ContainsFunc(value, unicode.IsControl):
		return Invalid(field, "must not hold a line break or another control character")
	case strings.Trim(value, " ") != value:
		return Invalid(field, "must not start or end with a space, which a header cannot carry")
	}
	return nil
}

// CheckID validates an id that must be present.
func (l Limits) CheckID(field, id string) error {
	if id == "" {
		return Invalid(field, "is required")
	}
	return l.CheckOptionalID(field, id)
}

// CheckOptionalID validates an id that may be empty.
func (l Limits) CheckOptionalID(field, id string) error {
	switch {
	case len(id) > l.IDBytes:
		return Invalid(field, "is longer than %d bytes", l.IDBytes)
	case !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl):
		return Invalid(field, "must be text without control characters")
	}
	return nil
}

// CheckHistoryLength refuses a negative length.
func CheckHistoryLength(field string, length *Int) error {
	if length != nil && *length < 0 {
		return Invalid(field, "must not be negative")
	}
	return nil
}

// PageSize returns the size to use for a requested one, which may be nil.
func PageSize(size *Int) (int, error) {
	switch {
	case size == nil:
		return DefaultPageSize, nil
	case *size < 1 || *size > MaxPageSize:
		return 0, Invalid("pageSize", "must be from 1 to %d", MaxPageSize)
	}
	return int(*size), nil
}

// StateFilter returns the states that a list's status filter lets through.
func StateFilter(state State) ([]State, error) {
	switch {
	case state == "" || state == stateUnspecified:
		return States, nil
	case state.Number() == 0:
		return nil, Invalid("status", "must be a state such as %s", Working)
	}
	return []State{state}, nil
}

func count(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}
