package actions

import (
	"errors"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/postrider/postrider/tasks"
	"github.com/postrider/postrider/wire"
)

func TestASchemaIsNotAskedAboutNumbersItCannotHandle(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("test:///s", map[string]any{"additionalProperties": map[string]any{"items": map[string]any{"minimum": 0}}}); err != nil {
		t.Fatal(err)
	}
	skill := &Skill{ID: "typed", InputSchema: compiler.MustCompile("test:///s")}
	check := func(number string) error {
		route := tasks.Route{Input: []byte(`{"pages":[1,` + number + `]}`)}
		return guarded(func() error { return skill.checkInput(t.Context(), "alice", &wire.SendRequest{}, route) })
	}
	for _, number := range []string{"9007199254740993", "1e400", "1.5E-999", "1e+0005", strings.Repeat("9", 1000), `"1e9999999"`} {
		if err := check(number); err != nil {
			t.Errorf("%.20s: %v", number, err)
		}
	}
	for _, number := range []string{"1e9999999", "1e999999", "1E-1000", "1e99999999999999999999", strings.Repeat("9", 1001)} {
		if refusal, ok := errors.AsType[*wire.Error](check(number)); !ok || refusal.Field != "input.pages[1]" {
			t.Errorf("%.20s: want a refusal of input.pages[1], got %.100v", number, check(number))
		}
	}
}
