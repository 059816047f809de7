package rig

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/postrider/postrider/internal/localtls"
	"github.com/postrider/postrider/internal/pgtest"
)

// ShortLease is the flag for tests that wait for a lease to run out.
const ShortLease = "--lease=2s"

// Cluster is one installation: a database, keys, a token and a CA, shared by
// any number of processes. Callbacks may go to loopback only.
//
// Flags are written "--name=value". One given to [New] or to a Start method
// replaces all earlier ones of that name.
type Cluster struct {
	// DatabaseURL and DB reach the cluster's database directly.
	DatabaseURL string
	DB          *pgxpool.Pool
	// Principal and Token are the caller that the apis know by default.
	Principal, Token string
	// Seed signs callbacks and EncryptionKey seals their secrets.
	Seed, EncryptionKey []byte
	// TLS makes a server on 127.0.0.1 or localhost trusted by the workers, through CAFile.
	TLS    *tls.Config
	CAFile string
	// Env is added to the environment of each process started from now on.
	Env []string

	t         T
	flags     []string
	processes []*Process
	program   string // what comes before "api" and "worker" in their commands
}

// API is an api process with a client for it.
type API struct {
	*Process
	*Client
}

// New makes a cluster on a fresh database, with no process started.
func New(t testing.TB, flags ...string) *Cluster {
	t.Helper()
	return NewOn(t, pgtest.URL(t), flags...)
}

// NewOn is [New] on a database of the caller's.
func NewOn(t T, databaseURL string, flags ...string) *Cluster {
	t.Helper()
	db, err := pgxpool.New(context.Background(), databaseURL)
	Check(t, err)
	t.Cleanup(db.Close)
	authority, err := localtls.New("127.0.0.1", "localhost")
	Check(t, err)

	c := &Cluster{
		DatabaseURL: databaseURL, DB: db,
		Principal: "service:alice", Token: rand.Text(),
		Seed: NewKey(), EncryptionKey: NewKey(),
		TLS: authority.ServerConfig(), CAFile: WriteFile(t, string(authority.CAPEM)),
		t: t,
	}
	c.flags = override([]string{
		"--bind=127.0.0.1:0",
		"--postgres-url=" + databaseURL,
		"--native-principal=" + c.Principal,
		"--native-bearer-token-file=" + WriteFile(t, c.Token),
		"--native-principal-scope=action:read",
		"--native-principal-scope=action:write",
		"--callback-signing-seed-file=" + WriteFile(t, hex.EncodeToString(c.Seed)),
		"--a2a-push-encryption-key-file=" + WriteFile(t, hex.EncodeToString(c.EncryptionKey)),
		"--callback-allowed-host=127.0.0.1",
		"--callback-allowed-network=127.0.0.0/8",
		"--callback-ca-file=" + c.CAFile,
	}, flags)
	return c
}

// NewKey returns 32 random bytes, fit for a seed or an encryption key.
func NewKey() []byte {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // It never fails.
	return key
}

// Signer returns the stock library's signer for a seed.
func Signer(t T, seed []byte) *standardwebhooks.WebhookAsymmetricSigner {
	t.Helper()
	signer, err := standardwebhooks.NewWebhookAsymmetricSigner("whsk_" + base64.StdEncoding.EncodeToString(seed))
	Check(t, err)
	return signer
}

// Without is a flag that only takes away the earlier ones of that name.
func Without(name string) string { return name + unset }

const unset = "=\x00"

func override(base, flags []string) []string {
	kept := slices.DeleteFunc(slices.Clone(base), func(old string) bool {
		return slices.ContainsFunc(flags, func(flag string) bool { return flagName(flag) == flagName(old) })
	})
	return slices.DeleteFunc(append(kept, flags...), func(flag string) bool { return strings.HasSuffix(flag, unset) })
}

func flagName(flag string) string {
	name, _, _ := strings.Cut(flag, "=")
	return name
}

// Launch starts a command with the cluster's flags and does not wait for it.
// command is a name for [Binary] and any subcommand, as in "postrider serve".
func (c *Cluster) Launch(command string, flags ...string) *Process {
	c.t.Helper()
	words := strings.Fields(command)
	p := Launch(c.t, Binary(c.t, words[0]), append(words[1:], override(c.flags, flags)...), c.Env...)
	c.processes = append(c.processes, p)
	return p
}

// StartWorker starts a worker and waits until it is ready.
func (c *Cluster) StartWorker(flags ...string) *Process {
	c.t.Helper()
	return c.Launch(c.program+"worker", flags...).AwaitReady()
}

// StartAPI starts an api on a free port and waits until it serves.
func (c *Cluster) StartAPI(flags ...string) *API {
	c.t.Helper()
	return c.Connect(c.Launch(c.program+"api", flags...))
}

// StartAPIAs starts an api for another principal, with a token of its own.
func (c *Cluster) StartAPIAs(principal string, flags ...string) *API {
	c.t.Helper()
	token := rand.Text()
	api := c.StartAPI(append(flags, "--native-principal="+principal, "--native-bearer-token-file="+WriteFile(c.t, token))...)
	api.Client = api.WithToken(token)
	return api
}

// Connect waits until a launched process serves, and gives it a client.
func (c *Cluster) Connect(p *Process) *API {
	c.t.Helper()
	return &API{Process: p.AwaitReady(), Client: NewClient(c.t, p.URL, c.Token)}
}

// Logs returns what all of the cluster's processes have logged.
func (c *Cluster) Logs() string {
	var all strings.Builder
	for _, p := range c.processes {
		all.WriteString(p.Log())
	}
	return all.String()
}

// Count returns the number of rows in from, such as "tasks WHERE id = $1".
func (c *Cluster) Count(from string, args ...any) int {
	c.t.Helper()
	var n int
	Check(c.t, c.DB.QueryRow(context.Background(), "SELECT count(*) FROM "+from, args...).Scan(&n))
	return n
}

// Strings returns the rows of a query with one text column.
func (c *Cluster) Strings(sql string, args ...any) []string {
	c.t.Helper()
	rows, _ := c.DB.Query(context.Background(), sql, args...) // CollectRows reports the error.
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	Check(c.t, err)
	return values
}

// Attempts returns each row of a task's attempt log, as text.
func (c *Cluster) Attempts(taskID string) []string {
	c.t.Helper()
	return c.Strings(`
		SELECT concat_ws(' ', a.seq, a.attempt, a.status, a.outcome, a.cause, encode(a.reply, 'escape'))
		FROM attempts a JOIN tasks t ON t.key = a.task WHERE t.id = $1 ORDER BY a.at`, taskID)
}

// AwaitAttempt waits until a row of a task's attempt log matches the pattern, in any case.
func (c *Cluster) AwaitAttempt(taskID, pattern string) {
	c.t.Helper()
	Eventually(c.t, "the attempt log has "+pattern, func() bool {
		return slices.ContainsFunc(c.Attempts(taskID), regexp.MustCompile("(?i)"+pattern).MatchString)
	})
}

// Exec runs a statement and returns the number of rows that it changed.
func (c *Cluster) Exec(sql string, args ...any) int {
	c.t.Helper()
	tag, err := c.DB.Exec(context.Background(), sql, args...)
	Check(c.t, err)
	return int(tag.RowsAffected())
}
