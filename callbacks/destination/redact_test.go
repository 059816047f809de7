package destination

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func base64Of(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func eachRune(format string) func(string) string {
	return func(text string) string {
		var page strings.Builder
		for _, r := range text {
			fmt.Fprintf(&page, format, r)
		}
		return page.String()
	}
}

var pageEncodings = map[string]func(string) string{
	"plain":        func(s string) string { return s },
	"base64":       base64Of,
	"base64url":    func(s string) string { return base64.URLEncoding.EncodeToString([]byte(s)) },
	"hex":          func(s string) string { return strings.ToUpper(hex.EncodeToString([]byte(s))) },
	"query":        url.QueryEscape,
	"path twice":   func(s string) string { return url.PathEscape(url.PathEscape(s)) },
	"JSON":         func(s string) string { return strings.ReplaceAll(quoted(s), "/", `\/`) },
	"JSON escapes": eachRune(`\u%04x`),
	"HTML":         html.EscapeString,
	"HTML numbers": eachRune("&#x%X;"),
	"JSON in HTML": func(s string) string { return html.EscapeString(quoted(s)) },
}

func quoted(text string) string {
	quote := strconv.Quote(text)
	return quote[1 : len(quote)-1]
}

func TestRedactRemovesEveryEncoding(t *testing.T) {
	t.Parallel()
	for name, encode := range pageEncodings {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			secret := rapid.StringMatching(`[!-~][ -~é]{2,40}[!-~]`).Draw(t, "secret")
			got := string(redact([]byte("¡"+encode(secret)+"¿"), true, []string{"", secret}))
			if !regexp.MustCompile(`^¡\[redacted\]=*¿$`).MatchString(got) {
				t.Fatalf("%q became %q", encode(secret), got)
			}
		}))
	}
}

func TestRedactFindsASecretInsideBase64(t *testing.T) {
	t.Parallel()
	const secret = "a-rather-long-push-credential"
	for _, before := range []string{"Bearer ", "ApiKey: ", "Token is "} {
		got := string(redact([]byte(base64Of(before+secret+"\r\n")), true, []string{secret}))
		if kept := len(strings.Replace(got, redactedMark, "", 1)); kept > len(base64Of(before))+8 {
			t.Errorf("after %q: %q keeps too much", before, got)
		}
	}
}

func TestRedactDecodesBasic(t *testing.T) {
	t.Parallel()
	credential := base64Of("sk_live:p<w>d")
	for _, secret := range []string{credential, "Basic " + credential} {
		got := string(redact([]byte("no user sk_live with p&lt;w&gt;d"), true, []string{secret}))
		if got != "no user [redacted] with [redacted]" {
			t.Errorf("got %q", got)
		}
	}
}

func TestRedactWhereverThePageIsCut(t *testing.T) {
	t.Parallel()
	const secret = `Zq9/"x&Lm4+Tt7<Vb2>Kk8`
	for name, encode := range pageEncodings {
		echo := encode(secret)
		for cut := 1; cut < len(echo); cut += 3 {
			long := strings.Repeat(".", maxReplyBytes-cut) + echo + strings.Repeat(".", cutMargin)
			stalled := strings.Repeat(".", 200) + echo[:cut]
			for _, reply := range [][]byte{
				redact([]byte(long[:maxReplyBytes+cutMargin]), true, []string{secret}),
				redact([]byte(stalled), false, []string{secret}),
			} {
				rest := strings.Trim(string(reply), ".=") // Base64 padding is no part of the secret.
				if len(reply) == 0 || len(reply) > maxReplyBytes || !strings.HasPrefix(redactedMark, rest) {
					t.Fatalf("%s cut after %d: %d bytes ending in %q", name, cut, len(reply), rest)
				}
			}
		}
	}
}
