package skillfile

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"
)

const (
	nullTag    = "!!null"
	maxIDBytes = 256
)

// parser collects mistakes, so that one start shows them all.
type parser struct {
	name     string
	mistakes []error
}

// field reads the value of one key.
type field func(key string, value *yaml.Node)

type fields map[string]field

func (p *parser) fail(at *yaml.Node, key, format string, args ...any) {
	p.mistakes = append(p.mistakes, fmt.Errorf("%s: line %d: %s: %s", p.name, at.Line, printable(key), fmt.Sprintf(format, args...)))
}

func printable(key string) string {
	if strings.ContainsFunc(key, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(key)
	}
	return key
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// pairs visits a mapping's keys, those that `<<` merges in last.
func (p *parser) pairs(node *yaml.Node, what string, visit func(key, value *yaml.Node)) {
	seen := map[string]bool{}
	for queue, visited := []*yaml.Node{resolve(node)}, 0; visited < len(queue); visited++ {
		mapping := queue[visited]
		if mapping.Kind != yaml.MappingNode {
			p.fail(mapping, what, "must be made of `key: value` lines")
			return
		}
		for pair := range slices.Chunk(mapping.Content, 2) {
			switch key, value := pair[0], resolve(pair[1]); {
			case key.Tag == "!!merge":
				queue = withMerged(queue, value)
			case !seen[key.Value]:
				seen[key.Value] = true
				visit(key, value)
			case visited == 0:
				p.fail(key, key.Value, "is given twice; remove one")
			}
		}
	}
}

// withMerged queues the mapping, or list of them, that follows `<<`, each once.
func withMerged(queue []*yaml.Node, value *yaml.Node) []*yaml.Node {
	merged := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		merged = value.Content
	}
	for _, node := range merged {
		if !slices.Contains(queue, resolve(node)) {
			queue = append(queue, resolve(node))
		}
	}
	return queue
}

func (p *parser) fields(node *yaml.Node, what string, known fields) {
	p.pairs(node, what, func(key, value *yaml.Node) {
		switch read := known[key.Value]; {
		case read == nil:
			p.fail(key, key.Value, "is no key of %s; use one of %s", what, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		case value.Tag == nullTag:
			p.fail(key, key.Value, "has no value; give one, indented if it is on the next line, or remove the key")
		default:
			read(key.Value, value)
		}
	})
}

func (p *parser) each(list *yaml.Node, key string, visit func(*yaml.Node)) {
	if list.Kind != yaml.SequenceNode {
		p.fail(list, key, "must be a list; start each entry with `- `, or write [a, b]")
		return
	}
	for _, item := range list.Content {
		visit(resolve(item))
	}
}

func (p *parser) text(into *string) field {
	return func(key string, value *yaml.Node) {
		if *into = strings.TrimSpace(value.Value); value.Kind != yaml.ScalarNode || value.Tag == nullTag || *into == "" {
			p.fail(value, key, "must be some text; put quotes around it if it starts with a bracket or holds `: `")
		}
	}
}

func (p *parser) id(into *string) field {
	return func(key string, value *yaml.Node) {
		p.text(into)(key, value)
		if len(*into) > maxIDBytes || strings.ContainsFunc(*into, unicode.IsControl) {
			p.fail(value, key, "must be one line of at most %d bytes", maxIDBytes)
		}
	}
}

func (p *parser) texts(into *[]string) field {
	return func(key string, list *yaml.Node) {
		p.each(list, key, func(item *yaml.Node) {
			var text string
			p.text(&text)(key, item)
			*into = append(*into, text)
		})
	}
}

func (p *parser) scopes(into *[]string) field {
	return func(key string, list *yaml.Node) {
		p.texts(into)(key, list)
		if slices.ContainsFunc(*into, func(scope string) bool { return strings.ContainsAny(scope, " ,") }) {
			p.fail(list, key, "a scope holds no space or comma; write them as [docs:read, docs:write]")
		}
	}
}

func (p *parser) boolean(into *bool) field {
	return func(key string, value *yaml.Node) {
		if value.Decode(into) != nil {
			p.fail(value, key, "%q is neither true nor false; write one of them, without quotes", value.Value)
		}
	}
}

func (p *parser) count(into *int) field {
	return func(key string, value *yaml.Node) {
		var err error
		if *into, err = strconv.Atoi(value.Value); err != nil || *into < 1 {
			p.fail(value, key, "%q is no count; give a whole number from 1", value.Value)
		}
	}
}

func (p *parser) duration(into *time.Duration) field {
	return func(key string, value *yaml.Node) {
		text, scale := value.Value, int64(1)
		if days, ok := strings.CutSuffix(text, "d"); ok && !strings.ContainsFunc(days, unicode.IsLetter) {
			text, scale = days+"h", 24
		}
		length, err := time.ParseDuration(text)
		if *into = length * time.Duration(scale); err != nil || *into <= 0 || *into/time.Duration(scale) != length {
			p.fail(value, key, "%q is no length of time; give a number and a unit, such as 30s, 10m, 24h or 7d", value.Value)
		}
	}
}
