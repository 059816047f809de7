package settings

// ResolveDatabase is [Settings.Resolve] for a command that needs only the database.
func (d *Database) ResolveDatabase() (*Config, error) {
	config := &Config{}
	return config, d.resolve(config)
}
