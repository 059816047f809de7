package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Database says which Postgres to use.
type Database struct {
	PostgresURL            string `name:"postgres-url" placeholder:"URL" help:"Postgres connection URL. Other users can see a command line: prefer the variable or the file."`
	PostgresURLFile        string `name:"postgres-url-file" placeholder:"FILE" help:"File that holds the Postgres connection URL."`
	PostgresMaxConnections int    `name:"postgres-max-connections" default:"10" help:"Size of each process's connection pool."`
	StorageDir             string `name:"storage-dir" placeholder:"DIR" help:"For serve and dev: keep an embedded Postgres in this directory instead."`
}

func (d *Database) resolve(config *Config) (err error) {
	config.PostgresMaxConnections, config.StorageDir = d.PostgresMaxConnections, d.StorageDir
	config.PostgresURL, err = d.url()
	return errors.Join(err, between("--postgres-max-connections", d.PostgresMaxConnections, 2, math.MaxInt32))
}

func (d *Database) url() (url string, err error) {
	switch given := len(entries([]string{d.PostgresURL, d.PostgresURLFile, d.StorageDir})); {
	case given == 0:
		return "", errors.New("no database: give --postgres-url or --postgres-url-file, or --storage-dir to `postrider serve` for an embedded one")
	case given > 1:
		return "", errors.New("more than one database: give only one of --postgres-url, --postgres-url-file and --storage-dir, as a flag or a variable")
	case d.StorageDir != "":
		return "", nil
	}
	flag, url := "--postgres-url", strings.TrimSpace(d.PostgresURL)
	if d.PostgresURLFile != "" {
		flag = "--postgres-url-file"
		if url, err = ReadText(flag, d.PostgresURLFile); err != nil {
			return "", err
		}
	}
	// The driver's error is not shown: it hides the password only when it can find it.
	_, err = pgxpool.ParseConfig(url)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return "", fmt.Errorf("%s: %w; mend the path of that file in the URL", flag, pathErr)
	}
	if err != nil {
		return "", fmt.Errorf("%s: not a valid connection string; give one such as postgres://user:password@host:5432/database, with special characters percent-encoded", flag)
	}
	return url, nil
}
