package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/mattn/go-isatty"
)

// Text is [Line] for prose: line breaks and tabs stay, and so do the joiners
// that Persian, Indic scripts and emoji are spelled with.
func Text(text string) string {
	return escape(strings.ReplaceAll(text, "\r\n", "\n"), func(r rune) string {
		if r == '\n' || r == '\t' || unicode.Is(unicode.Join_Control, r) {
			return string(r)
		}
		return Line(string(r))
	})
}

// WriteJSON writes value as one line that is safe to show.
func WriteJSON(out io.Writer, value any) error {
	line, err := json.Marshal(value, json.Deterministic(true))
	if err == nil {
		_, err = fmt.Fprintln(out, JSON(line))
	}
	return err
}

// Table is rows of cells. It escapes every cell, so no caller can forget to.
type Table struct{ rows []string }

// Row adds a row. A time is shown in UTC, and what is empty as a dash.
func (t *Table) Row(cells ...any) {
	texts := make([]string, len(cells))
	for i, value := range cells {
		if texts[i] = Line(cell(value)); texts[i] == "" {
			texts[i] = "-"
		}
	}
	t.rows = append(t.rows, strings.Join(texts, "\t")+"\n")
}

func cell(value any) string {
	switch value := value.(type) {
	case time.Time:
		return value.UTC().Format(time.RFC3339)
	case *time.Time:
		if value == nil {
			return ""
		}
		return cell(*value)
	}
	return fmt.Sprint(value)
}

// String returns the rows with their columns aligned.
func (t *Table) String() string {
	var text strings.Builder
	aligned := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = io.WriteString(aligned, strings.Join(t.rows, "")) // A Builder never fails.
	_ = aligned.Flush()
	return text.String()
}

// Note tells a person something on stderr, where it stays out of a script's data.
func Note(format string, args ...any) {
	fmt.Fprintln(os.Stderr, Line(fmt.Sprintf(format, args...)))
}

// Progress replaces the last line of a terminal, and keeps out of logs and pipes. "" clears it.
func Progress(line string) {
	if isatty.IsTerminal(os.Stderr.Fd()) {
		fmt.Fprint(os.Stderr, "\r\x1b[K", Line(line))
	}
}
