package destination

import (
	"encoding/base64"
	"encoding/hex"
	"html"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
)

const (
	redactedMark = "[redacted]"

	// Any run of this many bytes of a secret is removed, so a secret that the
	// page shortens, wraps or partly escapes is still found.
	fragmentBytes = 8

	// The most that a shorter run can take up when escaped. So much is searched
	// but not kept at the end of a page that was cut.
	cutMargin = 128

	escapeDepth = 2 // Enough for JSON shown in HTML, or a URL in a URL.
)

// redact returns the start of a receiver's page without the secrets. Unless
// the page is complete, its end may hold the first few bytes of one.
func redact(page []byte, complete bool, secrets []string) []byte {
	keep := min(len(page), maxReplyBytes)
	if keep == 0 {
		return nil
	}
	wanted := fragmentsOf(secrets)
	if len(wanted) == 0 {
		return page[:keep]
	}
	if !complete {
		keep = max(len(page)-cutMargin, 0)
	}
	hidden := wanted.find(string(page), escapeDepth)
	var reply []byte
	for i, b := range page[:keep] {
		switch {
		case !hidden[i]:
			reply = append(reply, b)
		case i == 0 || !hidden[i-1]:
			reply = append(reply, redactedMark...)
		}
	}
	return reply[:min(len(reply), maxReplyBytes)]
}

// fragments holds the folded strings to remove, by their length.
type fragments map[int]map[string]bool

func fragmentsOf(secrets []string) fragments {
	wanted := fragments{}
	for _, secret := range secrets {
		for _, part := range append(basicParts(secret), strings.TrimSpace(secret)) {
			for _, spelling := range spellings(part) {
				wanted.add(fold(spelling))
			}
		}
	}
	return wanted
}

func (f fragments) add(spelling string) {
	size := min(len(spelling), fragmentBytes)
	if size == 0 {
		return
	}
	if f[size] == nil {
		f[size] = map[string]bool{}
	}
	for i := range len(spelling) - size + 1 {
		f[size][spelling[i:i+size]] = true
	}
}

// find marks the bytes of text that spell a fragment, under up to depth layers
// of escaping.
func (f fragments) find(text string, depth int) []bool {
	hidden := make([]bool, len(text))
	folded := fold(text)
	for size, set := range f {
		for i := range len(folded) - size + 1 {
			if set[folded[i:i+size]] {
				mark(hidden[i : i+size])
			}
		}
	}
	if depth == 0 {
		return hidden
	}
	for _, escaping := range escapings {
		decoded, sources := escaping.undo(text)
		if decoded == "" || decoded == text {
			continue
		}
		for i, found := range f.find(decoded, depth-1) {
			if found {
				mark(hidden[sources[i].start:sources[i].end])
			}
		}
	}
	return hidden
}

func mark(run []bool) {
	for i := range run {
		run[i] = true
	}
}

// basicParts returns what a receiver sees after decoding a Basic credential.
// The user name counts too, since many services put their API key there.
func basicParts(secret string) []string {
	encoded := strings.TrimRight(secret[strings.LastIndexByte(secret, ' ')+1:], "=")
	decoded, err := base64.RawStdEncoding.DecodeString(encoded)
	user, password, found := strings.Cut(string(decoded), ":")
	if err != nil || !found {
		return nil
	}
	return []string{string(decoded), user, password}
}

// spellings returns secret as it is, read as Latin-1 (as many servers read
// headers), in hex, and in base64 at each offset within a longer text.
func spellings(secret string) []string {
	latin1 := make([]rune, len(secret))
	for i := range len(secret) {
		latin1[i] = rune(secret[i])
	}
	all := []string{secret, string(latin1), hex.EncodeToString([]byte(secret)), base64.RawStdEncoding.EncodeToString([]byte(secret))}
	for offset := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, offset), secret...))
		// Keep the digits whose six bits all come from the secret.
		if first, end := (offset*8+5)/6, (offset+len(secret))*8/6; first < end {
			all = append(all, encoded[first:end])
		}
	}
	return all
}

// fold makes both cases of hex, both base64 alphabets, and a form's "+" for a
// space compare equal. It keeps every byte's position.
func fold(text string) string {
	folded := []byte(text)
	for i, b := range folded {
		switch {
		case 'A' <= b && b <= 'Z':
			folded[i] = b - 'A' + 'a'
		case b == '-' || b == ' ':
			folded[i] = '+'
		case b == '_':
			folded[i] = '/'
		}
	}
	return string(folded)
}

// escaping is one way in which a page may write a character as several.
type escaping struct {
	sequence *regexp.Regexp
	decode   func(sequence string) string
}

var escapings = []escaping{
	{regexp.MustCompile(`%[[:xdigit:]]{2}`), func(sequence string) string {
		decoded, _ := url.PathUnescape(sequence) // The pattern admits only valid ones.
		return decoded
	}},
	{regexp.MustCompile(`&#?[[:alnum:]]{1,32};`), html.UnescapeString},
	{regexp.MustCompile(`\\(u[dD][89abAB][[:xdigit:]]{2}\\u[[:xdigit:]]{4}|u[[:xdigit:]]{4}|x[[:xdigit:]]{2}|[[:punct:]tnr])`), unescapeBackslash},
	{regexp.MustCompile(`\r?\n`), func(string) string { return "" }}, // Wrapped base64 and hex.
}

// unescapeBackslash reads an escape of JSON, or of a language's quoted string.
func unescapeBackslash(sequence string) string {
	if sequence[1] == 'u' {
		var units []uint16
		for digits := range strings.SplitSeq(sequence[2:], `\u`) {
			unit, _ := strconv.ParseUint(digits, 16, 16) // The pattern admits only valid ones.
			units = append(units, uint16(unit))
		}
		return string(utf16.Decode(units))
	}
	if decoded, err := strconv.Unquote(`"` + sequence + `"`); err == nil {
		return decoded
	}
	return sequence[1:]
}

type span struct{ start, end int }

// undo decodes text, and returns for each decoded byte where it came from.
// It returns "" for a text without such escapes.
func (e escaping) undo(text string) (string, []span) {
	matches := e.sequence.FindAllStringIndex(text, -1)
	if matches == nil {
		return "", nil
	}
	decoded, sources := make([]byte, 0, len(text)), make([]span, 0, len(text))
	next := 0
	copyUpTo := func(end int) {
		for ; next < end; next++ {
			decoded, sources = append(decoded, text[next]), append(sources, span{next, next + 1})
		}
	}
	for _, match := range matches {
		copyUpTo(match[0])
		next = match[1]
		for _, b := range []byte(e.decode(text[match[0]:next])) {
			decoded, sources = append(decoded, b), append(sources, span{match[0], next})
		}
	}
	copyUpTo(len(text))
	return string(decoded), sources
}
