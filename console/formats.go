package console

import (
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/postrider/postrider/operations"
	"github.com/postrider/postrider/wire"
)

var (
	english = message.NewPrinter(language.English)

	formats = template.FuncMap{
		"count": func(n any) string { return english.Sprint(n) }, "plural": plural, "amount": amount, "size": size,
		"span": span, "since": time.Since, "relative": relative, "json": jsonOf, "tone": func(state any) string { return tones[fmt.Sprint(state)] },
		"taskStates":    func() []operations.State { return operations.States },
		"troubleStates": func() []string { return []string{"retrying", "parked", "dead", "disabled"} },
	}

	// tones colour the states of tasks, configs and endpoints, and the outcomes of attempts.
	tones = map[string]string{
		"completed": "good", "delivered": "good",
		"submitted": "info", "working": "info", "active": "info", "busy": "info", "paused": "info",
		"input-required": "warn", "auth-required": "warn", "retrying": "warn", "parked": "warn", "failing": "warn",
		"failed": "bad", "rejected": "bad", "dead": "bad", "down": "bad", "gone": "bad", "dead_letter": "bad",
	}
)

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return english.Sprintf("%d %s", n, noun)
}

func amount(value float64) string {
	if value < 10 && value != float64(int(value)) {
		return fmt.Sprintf("%.1f", value)
	}
	return english.Sprintf("%.0f", value)
}

func size(bytes int) string {
	if bytes < 1<<10 {
		return plural(bytes, "byte")
	}
	return amount(float64(bytes)/(1<<10)) + " KiB"
}

func span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%d h", d/time.Hour)
	}
	return fmt.Sprintf("%d days", d/day)
}

func relative(at time.Time) string {
	switch since := time.Since(at); {
	case since.Abs() < time.Second:
		return "now"
	case since < 0:
		return "in " + span(-since)
	default:
		return span(since) + " ago"
	}
}

// shownJSON is a value as a page shows it. If Cut, Text is only the start of its Bytes.
type shownJSON struct {
	Text  string
	Bytes int
	Cut   bool
}

// jsonOf keeps numbers as they were written.
func jsonOf(value any) (shownJSON, error) {
	encoded, err := wire.Encode(value)
	if err != nil {
		return shownJSON{}, err
	}
	if len(encoded) > operations.ShownBytes {
		return shownJSON{strings.ToValidUTF8(string(encoded[:operations.ShownBytes]), ""), len(encoded), true}, nil
	}
	text := jsontext.Value(encoded)
	err = text.Indent(jsontext.WithIndent("  "))
	return shownJSON{Text: string(text)}, err
}
