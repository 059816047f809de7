package embedded

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// portLine is where postmaster.pid has the port, counted from 0.
const portLine = 3

// Exists reports whether a server has ever kept its data under dir.
func Exists(dir string) bool { return clusterUnder(dir).hasData() }

// RunningURL connects to the server of the process that has dir in use. It
// holds the password, so keep it out of logs.
func RunningURL(dir string) (string, error) {
	c := clusterUnder(dir)
	pidFile, err := os.ReadFile(filepath.Join(c.path(dataDir), "postmaster.pid"))
	lines := strings.Split(string(pidFile), "\n")
	if os.IsPermission(err) {
		return "", err
	} else if len(lines) <= portLine {
		return "", fmt.Errorf("the Postgres in %s is starting or stopping: try again", dir)
	}
	password, err := c.password()
	return superuserURL(password, lines[portLine]), err
}

func clusterUnder(dir string) cluster { return cluster{Dir: filepath.Join(dir, "postgres")} }

func superuserURL(password, port string) string {
	address := url.URL{Scheme: "postgres", User: url.UserPassword(superuser, password), Host: net.JoinHostPort(loopback, port)}
	return address.String() + "/postgres?sslmode=disable"
}
