package settings

import (
	"cmp"
	"errors"
	"strings"
)

const defaultPrincipal = "native"

// Access is the one static bearer token and what it may do.
type Access struct {
	NativeBearerTokenFile string   `name:"native-bearer-token-file" placeholder:"FILE" help:"File that holds a static bearer token."`
	NativePrincipal       string   `name:"native-principal" placeholder:"NAME" help:"The principal that the token stands for; native unless given."`
	NativePrincipalScopes []string `name:"native-principal-scope" placeholder:"SCOPE" help:"A scope of that principal; action:read and action:write unless given. Repeatable."`
}

func (a *Access) resolve(config *Config) error {
	scopes := entries(a.NativePrincipalScopes)
	if a.NativeBearerTokenFile == "" {
		// A worker may share the API's environment without being given its token.
		return nil
	}
	if len(scopes) == 0 {
		scopes = []string{"action:read", "action:write"}
	}
	token, err := ReadText("--native-bearer-token-file", a.NativeBearerTokenFile)
	if !isWord(token) {
		err = errors.New("--native-bearer-token-file: the token must be one line of ASCII without spaces; make one with `openssl rand -hex 32`")
	}
	if !isWord(strings.Join(scopes, "")) {
		err = errors.Join(err, errors.New("--native-principal-scope: a scope is ASCII without spaces; repeat the flag, or separate scopes with commas"))
	}
	config.Native.Token, config.Native.Scopes = token, scopes
	config.Native.Principal = cmp.Or(a.NativePrincipal, defaultPrincipal)
	return errors.Join(err, checkName("--native-principal", config.Native.Principal))
}

func isWord(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}
