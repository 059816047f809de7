package actions

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/postrider/postrider/tasks"
	"github.com/postrider/postrider/wire"
)

// Checker is an action that looks at a message before its task exists. It runs
// in the api, and must change nothing.
type Checker interface {
	// Check refuses a message with a *wire.Error.
	Check(ctx context.Context, proposal Proposal) error
}

// Proposal is a message that is not stored yet.
type Proposal struct {
	Skill, Principal string
	Request          *wire.SendRequest
	Input            jsontext.Value
}

// checkInput applies the skill's schema, and then its action's own check.
func (s *Skill) checkInput(ctx context.Context, principal string, req *wire.SendRequest, route tasks.Route) error {
	checker, checks := s.Action.(Checker)
	if s.InputSchema == nil && !checks {
		return nil
	}
	input, err := route.InputFor(req.Message)
	if err != nil {
		return err
	}
	if s.InputSchema != nil {
		if err := checkNumbers(input); err != nil {
			return err
		}
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(input))
		if err != nil {
			return err
		}
		if err := s.InputSchema.Validate(value); err != nil {
			path, fault := SchemaFault("input", err)
			return wire.Invalid(path, "does not fit the schema of the skill %s: %s", s.ID, fault)
		}
	}
	if !checks {
		return nil
	}
	return checker.Check(ctx, Proposal{Skill: s.ID, Principal: principal, Request: req, Input: input})
}

// checkNumbers refuses numbers on which the validator, which computes with exact
// fractions, would panic or spend far more time than it takes to read them.
func checkNumbers(input jsontext.Value) error {
	const maxLength, maxExponentDigits = 1000, 3
	for dec := jsontext.NewDecoder(bytes.NewBuffer(input)); ; {
		token, err := dec.ReadToken()
		if err != nil {
			return nil //nolint:nilerr // the end, since the input has been decoded before
		}
		if token.Kind() != '0' {
			continue
		}
		_, exponent, _ := strings.Cut(strings.ToLower(token.String()), "e")
		if len(token.String()) > maxLength || len(strings.TrimLeft(exponent, "+-0")) > maxExponentDigits {
			return wire.Invalid(wire.FieldPath("/input"+dec.StackPointer()),
				"is a number that no schema can check: it may have %d characters, and %d digits in its exponent", maxLength, maxExponentDigits)
		}
	}
}

// SchemaFault returns the path, under root, of the first value that a
// validation refused, and why.
func SchemaFault(root string, err error) (path, fault string) {
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return root, err.Error()
	}
	for len(invalid.Causes) > 0 {
		invalid = invalid.Causes[0]
	}
	pointer := jsontext.Pointer("").AppendToken(root)
	for _, token := range invalid.InstanceLocation {
		pointer = pointer.AppendToken(token)
	}
	fault = invalid.ErrorKind.LocalizedString(message.NewPrinter(language.English))
	return wire.FieldPath(pointer), fmt.Sprintf("%.300s", strings.TrimSpace(fault))
}
