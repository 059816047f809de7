// Package skillfile reads the skills file. Each mistake is reported with its
// line, its key and the mend.
package skillfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/postrider/postrider/actions"
)

// Entry is one skill of the file. Its Action is nil: exactly one of HTTP, A2A
// and Go says what the action is.
type Entry struct {
	Skill     *actions.Skill
	HTTP, A2A *Service
	Go        string
	// Line is where the skill's action is given.
	Line int
}

// Parse reads the text of a skills file. Its error has a line for each mistake,
// starting with name.
func Parse(name, text string) ([]Entry, error) {
	if err := checkCharacters(name, text); err != nil {
		return nil, err
	}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var document, second yaml.Node
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: it holds no skills; start it with `skills:` and a list", name)
	} else if err != nil {
		return nil, syntaxError(name, text, err)
	}
	p := &parser{name: name}
	for err := decoder.Decode(&second); !errors.Is(err, io.EOF); err = decoder.Decode(&second) {
		if err != nil {
			return nil, syntaxError(name, text, err)
		}
		if second.Content[0].Tag != nullTag {
			p.fail(&second, "---", "a second document begins; put all skills in one list")
		}
	}

	var entries []Entry
	lines := map[string]int{}
	root := document.Content[0]
	p.fields(root, "the file", fields{"skills": func(key string, list *yaml.Node) {
		p.each(list, key, func(node *yaml.Node) {
			entry := p.entry(node)
			if earlier := lines[entry.Skill.ID]; earlier > 0 && entry.Skill.ID != "" {
				p.fail(node, "id", "%q is also the id of the skill at line %d; rename one", entry.Skill.ID, earlier)
			}
			lines[entry.Skill.ID] = node.Line
			entries = append(entries, entry)
		})
	}})
	if len(entries) == 0 && len(p.mistakes) == 0 {
		p.fail(root, "skills", "there are none; list at least one, with an id and an action")
	}
	return entries, errors.Join(p.mistakes...)
}

// checkCharacters finds the line for faults that the YAML reader reports without one.
func checkCharacters(name, text string) error {
	for i, line := range strings.Split(text, "\n") {
		switch {
		case !utf8.ValidString(line):
			return fmt.Errorf("%s: line %d: a character is in another encoding; save the file as UTF-8", name, i+1)
		case strings.ContainsFunc(line, func(r rune) bool { return unicode.IsControl(r) && r != '\t' && r != '\r' }):
			return fmt.Errorf("%s: line %d: there is a control character; remove it, and save the file as UTF-8", name, i+1)
		}
	}
	return nil
}

// Text that was pasted from a page may have no-break spaces where YAML needs plain ones.
var noBreakSpace = regexp.MustCompile(`(?m)^[ -]*(\w+:)?\x{a0}`)

func syntaxError(name, text string, err error) error {
	if at := noBreakSpace.FindStringIndex(text); at != nil {
		return fmt.Errorf("%s: line %d: there is a no-break space; type a plain one in its place", name, strings.Count(text[:at[0]], "\n")+1)
	}
	fault := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.HasPrefix(fault, "unknown anchor") {
		return fmt.Errorf("%s: %s; define it first with `&`, or put quotes around a value that starts with `*`", name, fault)
	}
	if !strings.HasPrefix(fault, "line ") {
		fault = "line 1: " + fault // the reader leaves that one out
	}
	return fmt.Errorf("%s: %s; indent with spaces, and put quotes around a value that holds `: ` or `#`", name, fault)
}

func (p *parser) entry(node *yaml.Node) Entry {
	skill := &actions.Skill{Timeout: actions.DefaultTimeout, WaitTimeout: actions.DefaultWaitTimeout}
	entry, kinds := Entry{Skill: skill}, 0
	action := func(read field) field {
		return func(key string, value *yaml.Node) {
			if kinds++; kinds > 1 {
				p.fail(value, key, "the skill has an action already; keep one of http, a2a and go")
			}
			entry.Line = value.Line
			read(key, value)
		}
	}
	mistakes := len(p.mistakes)
	p.fields(node, "a skill", fields{
		"id": p.id(&skill.ID), "name": p.text(&skill.Name), "description": p.text(&skill.Description),
		"tags": p.texts(&skill.Tags), "examples": p.texts(&skill.Examples),
		"input_modes": p.texts(&skill.InputModes), "output_modes": p.texts(&skill.OutputModes),
		"http": action(p.service(&entry.HTTP)), "a2a": action(p.service(&entry.A2A)), "go": action(p.text(&entry.Go)),
		"timeout": p.duration(&skill.Timeout), "wait_timeout": p.duration(&skill.WaitTimeout),
		"idempotent": p.boolean(&skill.Idempotent), "public": p.boolean(&skill.Public), "approval": p.boolean(&skill.Approval),
		"scopes": p.scopes(&skill.Scopes), "concurrency": p.count(&skill.Concurrency), "input_schema": p.schema(&skill.InputSchema),
	})
	switch {
	case len(p.mistakes) > mistakes: // a missing key is most likely the misspelt one
	case skill.ID == "":
		p.fail(node, "id", "is missing; name the skill, as in `id: summarize`")
	case skill.ID == actions.HealthID:
		p.fail(node, "id", "%q is built in; choose another", skill.ID)
	case kinds == 0:
		p.fail(node, skill.ID, "the skill has no action; add `http: {url: …}`, `a2a: {url: …}` or `go: <name>`")
	}
	skill.Name = cmp.Or(skill.Name, skill.ID)
	skill.Description = cmp.Or(skill.Description, skill.Name)
	if len(skill.Tags) == 0 {
		skill.Tags = []string{skill.ID}
	}
	return entry
}
