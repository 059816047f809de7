package wire

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Matching without case also ignores underscores, which is how ProtoJSON's
// snake_case names are accepted.
var decodeOptions = json.MatchCaseInsensitiveNames(true)

// Sorted map keys make a snapshot the same bytes on every attempt.
var encodeOptions = json.Deterministic(true)

// Encode returns value as compact JSON.
func Encode(value any) ([]byte, error) { return json.Marshal(value, encodeOptions) }

// Decode reads JSON into value. Its error is an *Error: a parse error, or
// invalid params with the field named. It never repeats the input's values.
func Decode(data []byte, value any) error {
	err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), value, decodeOptions)
	if err == nil {
		return nil
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return Invalid(FieldPath(syntax.JSONPointer), "is given twice")
		}
		return Errorf(ParseError, "invalid JSON at byte %d: %v", syntax.ByteOffset, syntax.Err)
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		return Invalid(FieldPath(semantic.JSONPointer), "%s", expectation(semantic))
	}
	return Errorf(ParseError, "invalid JSON")
}

// CheckDepth refuses JSON that is nested deeper than the limit.
func (l Limits) CheckDepth(data []byte) error {
	if bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) <= l.Depth {
		return nil
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(bytes.TrimPrefix(data, []byte("\ufeff"))), jsontext.AllowDuplicateNames(true))
	for dec.StackDepth() <= l.Depth {
		if _, err := dec.ReadToken(); err != nil {
			return nil //nolint:nilerr // the end, or a syntax error that Decode explains
		}
	}
	return Errorf(InvalidParams, "the JSON is nested more than %d deep", l.Depth)
}

func expectation(err *json.SemanticError) string {
	if text, ok := errors.AsType[valueError](err.Err); ok {
		return string(text)
	}
	if err.GoType == nil {
		return "has the wrong type"
	}
	if err.GoType == reflect.TypeFor[time.Time]() {
		return "must be a time such as 2027-01-02T15:04:05Z"
	}
	switch err.GoType.Kind() {
	case reflect.Struct, reflect.Map:
		return "must be an object"
	case reflect.Slice:
		return "must be a list"
	case reflect.String:
		return "must be a string"
	case reflect.Bool:
		return "must be true or false"
	default:
		return "must be a whole number"
	}
}

// FieldPath writes /message/parts/0 as message.parts[0].
func FieldPath(pointer jsontext.Pointer) string {
	var path strings.Builder
	for token := range pointer.Tokens() {
		if _, err := strconv.Atoi(token); err == nil {
			fmt.Fprintf(&path, "[%.20s]", token)
		} else {
			fmt.Fprintf(&path, ".%.64s", token)
		}
	}
	if path.Len() == 0 {
		return "the request"
	}
	return strings.TrimPrefix(path.String(), ".")
}
