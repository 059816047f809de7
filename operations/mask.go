package operations

import (
	"regexp"
	"strings"

	"github.com/postrider/postrider/rooms"
	"github.com/postrider/postrider/wire"
)

// Push tokens and credentials need no mask: they are sealed, never read here,
// and taken out of a receiver's reply before that is stored.

var cutSecret = regexp.MustCompile(`(rcap|rinv)_[A-Z2-7]*$`)

// maskText takes text that may have been cut short, even in the middle of a secret.
func maskText(text []byte) string {
	return strings.ToValidUTF8(string(cutSecret.ReplaceAll(rooms.Mask(text), []byte("${1}_[masked]"))), "\uFFFD")
}

// maskURL hides the values in the query, where receivers often keep a key.
func maskURL(url string) string {
	url, query, found := strings.Cut(string(rooms.Mask([]byte(url))), "?")
	if !found {
		return url
	}
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		// A bare key may end in base64's padding, which does not make it a name.
		pairs[i] = pair[:strings.Index(strings.TrimRight(pair, "="), "=")+1] + "[masked]"
	}
	return url + "?" + strings.Join(pairs, "&")
}

// maskJSON masks every string in value.
func maskJSON[T any](value T) (masked T, err error) {
	encoded, err := wire.Encode(value)
	if err == nil {
		err = wire.Decode(rooms.Mask(encoded), &masked)
	}
	return masked, err
}
