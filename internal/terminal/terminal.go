// Package terminal makes other people's text safe to print: it cannot move the
// cursor, start a line, retitle the window or reorder what is shown.
package terminal

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Line returns text on one line, with what is not visible written as an escape such as \n or \x1b.
func Line(text string) string {
	return escape(text, func(r rune) string { return strings.Trim(strconv.QuoteRune(r), "'") })
}

// Quote returns text as one quoted line, cut to maxRunes. An ellipsis after the quotes shows a cut.
func Quote(text string, maxRunes int) string {
	for at := range text {
		if maxRunes--; maxRunes < 0 {
			return strconv.QuoteToGraphic(text[:at]) + "…"
		}
	}
	return strconv.QuoteToGraphic(text)
}

// JSON returns compact JSON with the same value, and no invisible character left unescaped.
func JSON(compact []byte) string {
	return escape(string(compact), func(r rune) (escaped string) {
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	})
}

// escape also replaces bytes that are not UTF-8, which some terminals take for controls.
func escape(text string, spell func(rune) string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(spell(r))
		}
	}
	return safe.String()
}
