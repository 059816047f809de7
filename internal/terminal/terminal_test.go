package terminal_test

import (
	"testing"

	"github.com/postrider/postrider/internal/terminal"
)

func TestTextCannotSteerATerminal(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{terminal.Line("déjà 'vu' 日本"), "déjà 'vu' 日本"},
		{terminal.Line("a\x1b[2J\r\n\u009b\u202e\x9b"), `a\x1b[2J\r\n\u009b\u202e` + "\ufffd"},
		{terminal.Text("می\u200cروم 👩\u200d🔬\r\n\t\u202e"), "می\u200cروم 👩\u200d🔬\n\t" + `\u202e`},
		{terminal.Quote("déjà", 4), `"déjà"`},
		{terminal.Quote("\"\x1bé vu", 3), `"\"\x1bé"…`},
		{terminal.JSON([]byte("[\"é\\n\x7f\u202e\U000e0001\",1.10]")), `["é\n\u007f\u202e\udb40\udc01",1.10]`},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
