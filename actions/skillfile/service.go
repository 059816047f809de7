package skillfile

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/net/http/httpguts"
)

// Service is the address of an action that runs elsewhere.
type Service struct {
	URL     string
	headers []header
}

// header's value is prefix, and then the content of env or file if one is set.
type header struct {
	name, prefix, env, file string
	// where starts an error about the header.
	where string
}

func (p *parser) service(into **Service) field {
	return func(key string, node *yaml.Node) {
		service, mistakes := &Service{}, len(p.mistakes)
		*into = service
		if node.Kind != yaml.MappingNode {
			p.fail(node, key, "needs a url; write `%s: {url: \"http://127.0.0.1:9000/run\"}`", key)
			return
		}
		p.fields(node, key, fields{"url": p.url(&service.URL), "headers": func(key string, headers *yaml.Node) {
			p.pairs(headers, key, func(name, value *yaml.Node) { service.headers = append(service.headers, p.header(name, value)) })
		}})
		if service.URL == "" && len(p.mistakes) == mistakes {
			p.fail(node, key, "has no url; add one")
		}
	}
}

func (p *parser) url(into *string) field {
	return func(key string, value *yaml.Node) {
		*into = strings.TrimSpace(value.Value)
		if err := CheckURL(*into); err != nil {
			p.fail(value, key, "%v", err)
		}
	}
}

// CheckURL refuses what cannot be an action's URL, without repeating it.
func CheckURL(text string) error {
	switch parsed, err := url.Parse(text); {
	case err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" || !validPort(parsed.Port()):
		return errors.New("is no HTTP URL; give one such as http://127.0.0.1:9000/run")
	case parsed.User != nil:
		return errors.New("holds a credential; send that in an Authorization header instead")
	}
	return nil
}

func validPort(port string) bool {
	number, err := strconv.ParseUint(port, 10, 16)
	return port == "" || err == nil && number > 0
}

func (p *parser) header(name, value *yaml.Node) header {
	h := header{name: name.Value, where: fmt.Sprintf("%s: line %d: %s", p.name, name.Line, printable(name.Value))}
	if !httpguts.ValidHeaderFieldName(h.name) {
		p.fail(name, h.name, "is no header name; use letters, digits and hyphens")
	}
	if value.Kind != yaml.MappingNode {
		p.text(&h.prefix)(h.name, value)
		if strings.Contains(h.prefix, "${") {
			p.fail(value, h.name, "variables are not expanded; write {env: NAME}, with `prefix: \"Bearer \"` if text comes first")
		}
		return h
	}
	mistakes := len(p.mistakes)
	p.fields(value, "a header", fields{
		"env": p.text(&h.env), "file": p.text(&h.file),
		"prefix": func(key string, prefix *yaml.Node) {
			p.text(new(string))(key, prefix)
			h.prefix = prefix.Value // with the space at its end
		},
	})
	if (h.env == "") == (h.file == "") && len(p.mistakes) == mistakes {
		p.fail(value, h.name, "needs one source; write {env: NAME} or {file: PATH}")
	}
	if h.file != "" && !filepath.IsAbs(h.file) {
		h.file = filepath.Join(filepath.Dir(p.name), h.file)
	}
	return h
}

// Header reads the values of the service's headers. Only a worker calls it, so
// an api needs none of these secrets. Errors from readFile must start with where.
func (s *Service) Header(readFile func(where, path string) (string, error)) (http.Header, error) {
	values := http.Header{}
	for _, h := range s.headers {
		var secret string
		var err error
		if h.file != "" {
			if secret, err = readFile(h.where, h.file); err != nil {
				return nil, err
			}
		} else if h.env != "" {
			if secret = strings.TrimSpace(os.Getenv(h.env)); secret == "" {
				return nil, fmt.Errorf("%s: the variable %s is not set; set it for every worker", h.where, printable(h.env))
			}
		}
		if !httpguts.ValidHeaderFieldValue(h.prefix + secret) {
			return nil, fmt.Errorf("%s: the value holds a line break or another control character; keep it to one line", h.where)
		}
		values.Add(h.name, h.prefix+secret)
	}
	return values, nil
}
