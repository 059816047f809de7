package wire

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// State is a task's place in its life cycle.
type State string

// The states of a task.
const (
	Submitted     State = "TASK_STATE_SUBMITTED"
	Working       State = "TASK_STATE_WORKING"
	Completed     State = "TASK_STATE_COMPLETED"
	Failed        State = "TASK_STATE_FAILED"
	Canceled      State = "TASK_STATE_CANCELED"
	InputRequired State = "TASK_STATE_INPUT_REQUIRED"
	Rejected      State = "TASK_STATE_REJECTED"
	AuthRequired  State = "TASK_STATE_AUTH_REQUIRED"

	stateUnspecified State = "TASK_STATE_UNSPECIFIED"
)

// States lists every state, in the order of their protobuf numbers from 1.
var States = []State{Submitted, Working, Completed, Failed, Canceled, InputRequired, Rejected, AuthRequired}

// Number is the state's protobuf number, or 0 if it is no state.
func (s State) Number() int16 { return int16(slices.Index(States, s) + 1) }

// Short is the state as people write it, such as input-required.
func (s State) Short() string {
	return strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(string(s), "TASK_STATE_"), "_", "-"))
}

// StateOf is the inverse of Number.
func StateOf(number int16) State {
	if number < 1 || int(number) > len(States) {
		return ""
	}
	return States[number-1]
}

// Terminal reports whether nothing can follow the state.
func (s State) Terminal() bool {
	return s == Completed || s == Failed || s == Canceled || s == Rejected
}

// Interrupted reports whether the task waits for someone.
func (s State) Interrupted() bool { return s == InputRequired || s == AuthRequired }

// Settled reports whether the state ends a turn.
func (s State) Settled() bool { return s.Terminal() || s.Interrupted() }

// UnmarshalJSONFrom accepts a name or a number. Validation refuses unknown ones.
func (s *State) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	name, err := readEnum(dec, States)
	*s = name
	return err
}

// Role says who wrote a message.
type Role string

// The roles.
const (
	RoleUser  Role = "ROLE_USER"
	RoleAgent Role = "ROLE_AGENT"
)

// UnmarshalJSONFrom accepts a name, its short form or a number.
func (r *Role) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	name, err := readEnum(dec, []Role{RoleUser, RoleAgent})
	switch name {
	case "user":
		name = RoleUser
	case "agent":
		name = RoleAgent
	}
	*r = name
	return err
}

func readEnum[T ~string](dec *jsontext.Decoder, byNumber []T) (T, error) {
	text, kind, err := readScalar(dec)
	if kind == '0' {
		if n, convErr := strconv.Atoi(text); convErr == nil && n >= 0 && n <= len(byNumber) {
			return append([]T{""}, byNumber...)[n], nil
		}
	}
	return T(text), err
}

// Int is a ProtoJSON int32, which may be written as a number or a string.
type Int int32

// UnmarshalJSONFrom accepts 5, 5.0 and "5".
func (i *Int) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	text, kind, err := readScalar(dec)
	if err != nil || kind == 'n' {
		return err
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || number != float64(int32(number)) {
		return valueError("must be a whole number")
	}
	*i = Int(number)
	return nil
}

func readScalar(dec *jsontext.Decoder) (string, jsontext.Kind, error) {
	token, err := dec.ReadToken()
	switch kind := token.Kind(); {
	case err != nil || kind == 'n':
		return "", kind, err
	case kind == '"' || kind == '0':
		return token.String(), kind, nil
	default:
		return "", kind, valueError("must be a string or a number")
	}
}

// valueError says what a field's value should have been.
type valueError string

func (e valueError) Error() string { return string(e) }
