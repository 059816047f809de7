package main

import "fmt"

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

// Each hook has the shell run postrider with COMP_LINE set, which kongplete answers.
var completionHooks = map[string]string{
	"bash": "complete -o default -C postrider postrider",
	"zsh":  "autoload -Uz compinit bashcompinit && { (( $+functions[compdef] )) || compinit; } && bashcompinit && complete -o default -C postrider postrider",
	"fish": `complete --command postrider --arguments '(env COMP_LINE=(commandline --current-process --cut-at-cursor) postrider)'`,
}

func (*completionCommand) Help() string {
	return "Put the line for your shell in its start-up file. postrider must be on the PATH.\n\n" +
		examples(`eval "$(postrider completion bash)"`, `eval "$(postrider completion zsh)"`, "postrider completion fish | source")
}

func (c *completionCommand) Run() error {
	_, err := fmt.Println(completionHooks[c.Shell])
	return err
}
