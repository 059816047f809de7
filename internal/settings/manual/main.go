// Command manual writes docs/configuration.md from the flags' definitions.
package main

//go:generate go run .

import (
	"bytes"
	_ "embed"
	"fmt"
	"os"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/postrider/postrider/internal/settings"
)

// pagePath is relative to this directory, where go generate and go test both run.
const pagePath = "../../../docs/configuration.md"

//go:embed introduction.md
var introduction string

func main() {
	text, err := page()
	if err == nil {
		err = os.WriteFile(pagePath, text, 0o644)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(1)
	}
}

func page() ([]byte, error) {
	parser, err := kong.New(&settings.Settings{}, append(settings.KongOptions(), kong.NoDefaultHelp())...)
	if err != nil {
		return nil, err
	}
	text := bytes.NewBufferString(introduction)
	var group string
	for _, flag := range parser.Model.Flags {
		if flag.Group.Title != group {
			group = flag.Group.Title
			fmt.Fprintf(text, "\n## %s\n\n| flag and variable | default | meaning |\n|---|---|---|\n", group)
		}
		fmt.Fprintf(text, "| %s | %s | %s |\n", code(append([]string{usage(flag)}, flag.Envs...)...), code(flag.Default), prose(flag.Help))
	}
	return text.Bytes(), nil
}

func usage(flag *kong.Flag) string {
	if flag.Tag.Negatable != "" {
		return "--[no-]" + flag.Name
	}
	return strings.TrimSpace("--" + flag.Name + " " + flag.PlaceHolder)
}

// code sets each line of a cell as code.
func code(lines ...string) string {
	return strings.ReplaceAll("`"+strings.Join(lines, "`<br>`")+"`", "``", "")
}

// prose keeps help text from being read as a table's border or as HTML.
var prose = strings.NewReplacer("|", `\|`, "<", "&lt;").Replace
