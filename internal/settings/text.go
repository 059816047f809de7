package settings

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes = 4 << 20
	maxNameBytes = 256
)

// A secret given to its -file flag by mistake must not come back in the error.
var secretLike = regexp.MustCompile(`://|=|^[\w+-]{20,}$|^[[:alnum:]+/]{40,}$`)

// ReadText returns a file's text without its byte order mark and the white
// space around it. Its errors start with flag.
func ReadText(flag, path string) (string, error) {
	text, err := readWhole(flag, path)
	return strings.TrimSpace(text), err
}

// readToken refuses what neither a header nor a login form could carry.
func readToken(flag, path string) (string, error) {
	token, err := ReadText(flag, path)
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s: the token must be one line of ASCII without spaces; make one with `postrider keys generate FILE`", flag)
	}
	return token, err
}

// readWhole also reads UTF-16, which PowerShell writes.
func readWhole(flag, path string) (string, error) {
	shown := fmt.Sprintf("%q", path)
	if secretLike.MatchString(path) {
		shown = "the file"
	}
	content, err := readStart(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	text := string(content)
	switch {
	case err != nil:
		return "", fmt.Errorf("%s: cannot read %s: %w; give the path of a file that this user can read", flag, shown, err)
	case len(content) > maxFileBytes:
		return "", fmt.Errorf("%s: %s is larger than %v; check the path", flag, shown, Size(maxFileBytes))
	case strings.TrimSpace(text) == "":
		return "", fmt.Errorf("%s: %s is empty; write the value into it", flag, shown)
	}
	return text, nil
}

func readStart(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	decoded := transform.NewReader(file, textunicode.BOMOverride(transform.Nop))
	return io.ReadAll(io.LimitReader(decoded, maxFileBytes+1))
}

// checkName keeps a name fit for an index, a log line and an endpoint id,
// where a line break separates it from the origin.
func checkName(flag, name string) error {
	if name == "" || len(name) > maxNameBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("%s: give 1 to %d bytes of UTF-8 without control characters", flag, maxNameBytes)
	}
	return nil
}
