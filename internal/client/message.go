package client

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postrider/postrider/wire"
)

// Message is what a person says on the command line.
type Message struct {
	// Text is the text itself, or - for Stdin. Input is JSON itself, @FILE, or - for Stdin.
	Text, Input string
	Stdin       io.Reader

	Skill, ID, TaskID, ContextID string
	Push                         *wire.PushConfig
}

// Request reads what the message refers to, and checks it.
func (m Message) Request() (wire.SendRequest, error) {
	message := &wire.Message{MessageID: cmp.Or(m.ID, wire.NewID()), TaskID: m.TaskID, ContextID: m.ContextID, Role: wire.RoleUser}
	request := wire.SendRequest{Message: message, Configuration: wire.SendConfiguration{PushConfig: m.Push}}
	if m.Text == "-" && m.Input == "-" {
		return request, errors.New("only one of the text and --input can come from standard input")
	}
	text, textErr := m.text()
	input, inputErr := m.input()
	if err := errors.Join(textErr, inputErr); err != nil {
		return request, err
	}
	if text == "" && input == nil && m.Skill == "" {
		return request, errors.New("nothing to send: give a text, --input or --skill")
	}
	if text != "" || input == nil {
		message.Parts = append(message.Parts, wire.TextPart(text))
	}
	if input != nil && text == "" {
		message.Parts = append(message.Parts, wire.Part{Data: input})
	}
	if m.Skill == "" && input == nil {
		return request, nil
	}
	aip, err := wire.Encode(struct {
		Skill string         `json:"capability_id,omitzero"`
		Input jsontext.Value `json:"input,omitzero"`
	}{m.Skill, input})
	request.Metadata = wire.Metadata{"aip": aip}
	return request, err
}

func (m Message) text() (string, error) {
	text := []byte(m.Text)
	if m.Text == "-" {
		var err error
		if text, err = io.ReadAll(m.Stdin); err != nil {
			return "", fmt.Errorf("read the text: %w", err)
		}
	}
	if !utf8.Valid(text) {
		return "", errors.New("the text is not UTF-8")
	}
	return string(text), nil
}

func (m Message) input() (input jsontext.Value, err error) {
	switch path, inFile := strings.CutPrefix(m.Input, "@"); {
	case m.Input == "":
		return nil, nil
	case m.Input == "-":
		input, err = io.ReadAll(m.Stdin)
	case inFile:
		input, err = os.ReadFile(path)
	default:
		input = jsontext.Value(m.Input)
	}
	if err != nil {
		return nil, fmt.Errorf("--input: %w", err)
	}
	input = bytes.TrimPrefix(input, []byte("\ufeff"))
	if err := wire.Decode(input, new(jsontext.Value)); err != nil {
		return nil, fmt.Errorf("--input: %w; give JSON, @FILE, or - for standard input", err)
	}
	return input, nil
}
