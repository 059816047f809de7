package skillfile

import (
	"encoding/json"
	"errors"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/postrider/postrider/actions"
)

func (p *parser) schema(into **jsonschema.Schema) field {
	return func(key string, value *yaml.Node) {
		const location = "postrider:///input_schema"
		// The library refuses aliases that loop or explode, which jsonValue would follow.
		if err := value.Decode(new(any)); err != nil {
			p.fail(value, key, "%v", err)
			return
		}
		compiler := jsonschema.NewCompiler()
		compiler.UseLoader(jsonschema.SchemeURLLoader{}) // a $ref reads no file and no URL
		err := compiler.AddResource(location, p.jsonValue(value))
		if err == nil {
			*into, err = compiler.Compile(location)
		}
		if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
			path, fault := actions.SchemaFault(key, invalid.Err)
			p.fail(value, path, "%s; write it as JSON Schema says", fault)
		} else if err != nil {
			p.fail(value, key, "%v; write a JSON Schema that refers only to itself", err)
		}
	}
}

// jsonValue keeps numbers exact, and dates the text that they were.
func (p *parser) jsonValue(node *yaml.Node) (value any) {
	switch node = resolve(node); {
	case node.Kind == yaml.MappingNode:
		object := map[string]any{}
		p.pairs(node, "input_schema", func(key, member *yaml.Node) { object[key.Value] = p.jsonValue(member) })
		return object
	case node.Kind == yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			list[i] = p.jsonValue(item)
		}
		return list
	case node.Tag == "!!str" || node.Tag == "!!timestamp":
		return node.Value
	case (node.Tag == "!!int" || node.Tag == "!!float") && json.Valid([]byte(node.Value)):
		return json.Number(node.Value)
	}
	_ = node.Decode(&value) // the whole schema has been decoded once
	return value
}
