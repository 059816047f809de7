package settings

import (
	"errors"
	"fmt"
)

// The console limits no guesses, so its token must be too long to guess.
const minConsoleTokenBytes = 32

// Console is the operator's pages.
type Console struct {
	ConsoleTokenFile string `name:"console-token-file" placeholder:"FILE" help:"File that holds the operator's token, which turns on the console at --admin-bind. Without it, dev makes a token for one run."`
}

func (c *Console) resolve(config *Config) (err error) {
	if c.ConsoleTokenFile == "" {
		return nil
	}
	switch config.ConsoleToken, err = readToken("--console-token-file", c.ConsoleTokenFile); {
	case err != nil:
		return err
	case config.AdminBind == "":
		return errors.New("--admin-bind: required with --console-token-file, since the console is served there; give one such as 127.0.0.1:18090")
	case len(config.ConsoleToken) < minConsoleTokenBytes:
		return fmt.Errorf("--console-token-file: the token has fewer than %d characters; make one with `postrider keys generate FILE`", minConsoleTokenBytes)
	case config.ConsoleToken == config.Native.Token:
		return errors.New("--console-token-file: this is also a caller's token, and the console shows every principal's tasks; make another with `postrider keys generate FILE`")
	}
	return nil
}
