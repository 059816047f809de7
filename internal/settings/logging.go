package settings

import "fmt"

// Logging is what is logged and in which form.
type Logging struct {
	LogLevel  string `name:"log-level" default:"info" help:"Least severe level to log: debug, info, warn or error."`
	LogFormat string `name:"log-format" default:"text" enum:"text,json" help:"Form of log lines: text or json."`
}

func (l *Logging) resolve(config *Config) error {
	config.LogJSON = l.LogFormat == "json"
	if config.LogLevel.UnmarshalText([]byte(l.LogLevel)) != nil {
		return fmt.Errorf("--log-level: %q is not a level; give debug, info, warn or error", l.LogLevel)
	}
	return nil
}
