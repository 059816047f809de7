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
	PostgresListenURL      string `name:"postgres-listen-url" placeholder:"URL" help:"If --postgres-url is a pooler in transaction mode: a direct URL, for LISTEN, River, heartbeats and migrations."`
	PostgresListenURLFile  string `name:"postgres-listen-url-file" placeholder:"FILE" help:"File that holds that direct URL."`
	PostgresMaxConnections int    `name:"postgres-max-connections" default:"10" help:"Size of each process's connection pool."`
	StorageDir             string `name:"storage-dir" placeholder:"DIR" help:"Directory in which serve or dev keeps an embedded Postgres, in place of a URL."`
}

func (d *Database) resolve(config *Config) (err error) {
	config.PostgresMaxConnections, config.StorageDir = d.PostgresMaxConnections, d.StorageDir
	config.PostgresURL, err = d.url()
	var listenErr error
	if d.PostgresListenURL != "" || d.PostgresListenURLFile != "" {
		config.PostgresListenURL, listenErr = readURL("--postgres-listen-url", d.PostgresListenURL, d.PostgresListenURLFile)
	}
	return errors.Join(err, listenErr, between("--postgres-max-connections", d.PostgresMaxConnections, 2, math.MaxInt32))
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
	return readURL("--postgres-url", d.PostgresURL, d.PostgresURLFile)
}

func readURL(flag, given, file string) (url string, err error) {
	if url = strings.TrimSpace(given); file != "" {
		flag += "-file"
		if url, err = ReadText(flag, file); err != nil {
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
