package skillfile_test

import (
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/postrider/postrider/actions"
	"github.com/postrider/postrider/actions/skillfile"
)

const clean = `skills:
  - id: résumé
    name: Résumé
    description: |
      Résume un document,
      en français
    tags: [écrit]
    examples: ["Résume: ceci"]
    input_modes: [text/plain]
    output_modes: [application/json]
    http:
      url: http://127.0.0.1:9000/run
    timeout: 10m
    wait_timeout: 1.5d
    idempotent: true
    public: true
    approval: true
    scopes: [docs:write]
    concurrency: 3
    input_schema:
      required: [clé]
  - id: plain
    go: mine
`

func parse(t *testing.T, text string) []skillfile.Entry {
	t.Helper()
	entries, err := skillfile.Parse("conf/skills.yaml", text)
	if err != nil {
		t.Fatal(err)
	}
	return entries
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	want := []actions.Skill{{
		ID: "résumé", Name: "Résumé", Description: "Résume un document,\nen français", Tags: []string{"écrit"}, Examples: []string{"Résume: ceci"},
		InputModes: []string{"text/plain"}, OutputModes: []string{"application/json"}, Scopes: []string{"docs:write"},
		Timeout: 10 * time.Minute, WaitTimeout: 36 * time.Hour, Idempotent: true, Public: true, Approval: true, Concurrency: 3,
	}, {
		ID: "plain", Name: "plain", Description: "plain", Tags: []string{"plain"}, Timeout: time.Hour, WaitTimeout: 7 * 24 * time.Hour,
	}}
	commented := "# Compétences\n" + strings.NewReplacer("/run\n", "/run # là\n", "    timeout", "\n# délai\n    timeout").Replace(clean) + "# fin"
	for name, text := range map[string]string{
		"clean":             clean,
		"CRLF":              strings.ReplaceAll(clean, "\n", "\r\n"),
		"a byte-order mark": "\ufeff" + clean,
		"comments":          commented,
		"all three":         "\ufeff" + strings.ReplaceAll(commented, "\n", "\r\n"),
		"no last newline":   strings.TrimSpace(clean),
		"document marks":    "---\n" + clean + "---\n",
	} {
		t.Run(name, func(t *testing.T) {
			entries := parse(t, text)
			schema := entries[0].Skill.InputSchema
			if schema.Validate(map[string]any{"clé": true}) != nil || schema.Validate(map[string]any{"cle": true}) == nil {
				t.Error("the schema does not require clé")
			}
			entries[0].Skill.InputSchema = nil
			if got := []actions.Skill{*entries[0].Skill, *entries[1].Skill}; !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, want %+v", got, want)
			}
			if entries[0].HTTP.URL != "http://127.0.0.1:9000/run" || entries[1].Go != "mine" {
				t.Errorf("got the actions %+v", entries)
			}
		})
	}
}

func TestSkillsShareKeysByMerging(t *testing.T) {
	entries := parse(t, `skills:
  - &a {id: a, go: x, timeout: 1m}
  - &b {<<: *a, id: b, timeout: 2m, approval: true}
  - {<<: [*b, *a], id: c}
`)
	if c := entries[2]; c.Go != "x" || c.Skill.ID != "c" || c.Skill.Timeout != 2*time.Minute || !c.Skill.Approval {
		t.Errorf("got %+v with %+v", c, c.Skill)
	}
}

func TestEachMistakeNamesLineKeyAndMend(t *testing.T) {
	const skill, service = "skills:\n  - id: a\n    go: x\n    ", "skills:\n  - id: a\n    http:\n      "
	const headers = service + "url: http://127.0.0.1\n      headers:\n        "
	for _, c := range []struct{ text, where, mend string }{
		{"skill:\n  - id: a", "line 1: skill:", "use one of skills"},
		{"- id: a", "line 1: the file:", "`key: value`"},
		{"skills:", "line 1: skills:", "give one"},
		{"skills: []", "line 1: skills:", "list at least one"},
		{"skills:\n  id: a", "line 2: skills:", "start each entry with `- `"},
		{"skills:\n  - a", "line 2: a skill:", "`key: value`"},
		{"skills:\n  - go: x", "line 2: id:", "`id: summarize`"},
		{"skills:\n  - id: a", "line 2: a:", "add `http:"},
		{"skills:\n  - {id: \"a\\nb\", go: x}", "line 2: id:", "one line"},
		{"skills:\n  - {id: \"cap:aip:server:health\", go: x}", "line 2: id:", "choose another"},
		{"skills:\n  - {id: a, go: x}\n  - {id: a, go: y}", "line 3: id:", "line 2; rename one"},
		{"# nothing", "it holds no skills", "`skills:`"},
		{"skills:\n\t- id: a", "line 2:", "indent with spaces"},
		{skill + "description: Note: this", "line 4:", "put quotes"},
		{skill + "description: caf\xe9", "line 4:", "save the file as UTF-8"},
		{skill + "description: a\x07", "line 4:", "remove"},
		{skill + "\n---\nskills: []", "line 5: ---:", "one list"},
		{skill + "\n---\nskills: [", "line 6:", "indent with spaces"},
		{"```yaml\nskills:", "line 1:", "indent with spaces"},
		{skill + "name:\u00a0b\n    public: true", "line 4:", "type a plain one"},
		{skill + "name: *b", "unknown anchor 'b'", "put quotes"},
		{skill + "timout: 1m", "line 4: timout:", "timeout"},
		{skill + "\"\\e[2J\": 1", `line 4: "\x1b[2J":`, "use one of"},
		{skill + "go: y", "line 4: go:", "remove one"},
		{skill + "a2a: {url: \"http://127.0.0.1\"}", "line 4: a2a:", "keep one"},
		{skill + "timeout: 30", "line 4: timeout:", "such as 30s"},
		{skill + "timeout: -1s", "line 4: timeout:", "such as 30s"},
		{skill + "wait_timeout: 999999d", "line 4: wait_timeout:", "such as 30s"},
		{skill + "wait_timeout: 1h2d", "line 4: wait_timeout:", "such as 30s"},
		{skill + "approval:", "line 4: approval:", "give one"},
		{skill + "approval: maybe", "line 4: approval:", "true nor false"},
		{skill + "concurrency: 0", "line 4: concurrency:", "from 1"},
		{skill + "description: [a]", "line 4: description:", "put quotes"},
		{skill + "scopes: a", "line 4: scopes:", "write [a, b]"},
		{skill + "scopes: [a b]", "line 4: scopes:", "[docs:read, docs:write]"},
		{skill + "scopes: [~]", "line 4: scopes:", "some text"},
		{skill + "input_schema: {properties: {n: {type: int}}}", "line 4: input_schema.properties.n.type:", "'integer'"},
		{skill + "input_schema: {$ref: other.json}", "line 4: input_schema:", "refers only to itself"},
		{skill + "input_schema: &s {not: *s}", "line 4: input_schema:", "contains itself"},
		{"skills:\n  - id: a\n    http: http://127.0.0.1", "line 3: http:", "write `http: {url:"},
		{service + "headers: {A: b}", "line 4: http:", "add one"},
		{service + "uri: http://127.0.0.1", "line 4: uri:", "headers, url"},
		{service + "url: localhost:9000", "line 4: url:", "such as http://"},
		{service + "url: http://127.0.0.1:99999", "line 4: url:", "such as http://"},
		{service + "url: http://me:s3cret@127.0.0.1", "line 4: url:", "Authorization header"},
		{headers + "X Key: a", "line 6: X Key:", "letters, digits and hyphens"},
		{headers + "X-Key: ${KEY}", "line 6: X-Key:", "{env: NAME}"},
		{headers + "X-Key: {env: A, file: b}", "line 6: X-Key:", "one source"},
		{headers + "X-Key: {value: s3cret}", "line 6: value:", "env, file, prefix"},
		{headers + "X-Key: {env: A, prefix: [a]}", "line 6: prefix:", "some text"},
	} {
		_, err := skillfile.Parse("f", c.text)
		if got := fmt.Sprint(err); !strings.HasPrefix(got, "f: "+c.where) || !strings.Contains(got, c.mend) || strings.Contains(got, "\n") || strings.Contains(got, "s3cret") {
			t.Errorf("%q: want one line with %q and %q, got %q", c.text, c.where, c.mend, got)
		}
	}
}

func TestHeadersComeFromTheEnvironmentAndFiles(t *testing.T) {
	service := parse(t, `skills:
  - id: a
    http:
      url: http://127.0.0.1
      headers:
        authorization: {env: SKILL_TOKEN, prefix: "Bearer "}
        X-Key: {file: key}
        X-Version: 1.10
`)[0].HTTP
	path := func(_, path string) (string, error) { return path, nil }

	t.Setenv("SKILL_TOKEN", "s3cret\r\n")
	want := http.Header{"Authorization": {"Bearer s3cret"}, "X-Key": {"conf/key"}, "X-Version": {"1.10"}}
	if got, err := service.Header(path); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v, want %v", got, err, want)
	}
	for value, words := range map[string]string{"": "SKILL_TOKEN is not set", "s3cret\nX: y": "keep it to one line"} {
		t.Setenv("SKILL_TOKEN", value)
		_, err := service.Header(path)
		if got := fmt.Sprint(err); !strings.Contains(got, "line 6: authorization") || !strings.Contains(got, words) || strings.Contains(got, "s3cret") {
			t.Errorf("want an error with %q, got %q", words, got)
		}
	}
}
