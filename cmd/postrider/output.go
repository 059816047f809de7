package main

import (
	"fmt"
	"os"

	"github.com/postrider/postrider/internal/terminal"
)

// output is the choice between people and scripts.
type output struct {
	JSON bool `name:"json" env:"-" help:"Print JSON, for scripts."`
}

// print writes value as JSON, or else text, which must be safe for a terminal.
func (o output) print(value any, text string) error {
	if o.JSON {
		return terminal.WriteJSON(os.Stdout, value)
	}
	_, err := fmt.Print(text)
	return err
}

// note is for people only.
func (o output) note(format string, args ...any) {
	if !o.JSON {
		terminal.Note(format, args...)
	}
}
