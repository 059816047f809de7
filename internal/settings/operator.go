package settings

import (
	"github.com/alecthomas/kong"

	"github.com/postrider/postrider/wire"
)

// ResolveDatabase is [Settings.Resolve] for a command that needs only the database.
func (d *Database) ResolveDatabase() (*Config, error) {
	config := &Config{}
	return config, d.resolve(config)
}

// ResolveKeys adds the keys to a config from [Database.ResolveDatabase].
func (k *Keys) ResolveKeys(config *Config) error { return k.resolve(config) }

// LimitsOfEnvironment is for a command that keeps to the servers' limits, and has no flags for them.
func LimitsOfEnvironment() (wire.Limits, error) {
	limits, config := &Limits{}, &Config{}
	if _, err := kong.Must(limits, KongOptions()...).Parse(nil); err != nil {
		return wire.Limits{}, err
	}
	err := limits.resolve(config)
	return config.Limits, err
}
