package settings_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"

	"github.com/postrider/postrider/crypto"
	"github.com/postrider/postrider/internal/settings"
	"github.com/postrider/postrider/wire"
)

const database = "--storage-dir=data "

func resolve(t *testing.T, args string) (*settings.Config, error) {
	t.Helper()
	var given settings.Settings
	if _, err := kong.Must(&given, settings.KongOptions()...).Parse(strings.Fields(args)); err != nil {
		return nil, err
	}
	return given.Resolve()
}

func valid(t *testing.T, args string) *settings.Config {
	t.Helper()
	config, err := resolve(t, args)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "value.txt")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestDefaults(t *testing.T) {
	t.Parallel()
	got := valid(t, database)
	want := &settings.Config{
		Bind: "127.0.0.1:18080", ServiceID: "postrider", Name: "Postrider", PostgresMaxConnections: 10, StorageDir: "data",
		Policy: got.Policy, CallbackTimeout: 15 * time.Second, CallbackGiveUp: 72 * time.Hour,
		CallbackConcurrency: 2048, EndpointConcurrency: 128, RunConcurrency: 4096, Lease: 10 * time.Second,
		RegistrationRate: 120, RequestRate: 20_000, Retention: 30 * 24 * time.Hour,
		Limits: wire.Limits{
			RequestBytes: 16 << 20, Depth: 128, IDBytes: 256, URLBytes: 2 << 10, CredentialBytes: 8 << 10,
			ConfigsPerTask: 16, EventsPerTask: 100_000, TaskBytes: 256 << 20, UnfinishedTasks: 100_000,
		},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	if _, err := got.Policy.Check("https://hooks.example"); err == nil {
		t.Error("a destination is allowed by default")
	}
}

func TestEnvironment(t *testing.T) {
	key := crypto.GenerateHex()
	t.Setenv("POSTRIDER_POSTGRES_URL", "postgres://u:hush@db.test/x")
	t.Setenv("POSTRIDER_CALLBACK_ALLOWED_HOST", "a.test, b.test,")
	t.Setenv("POSTRIDER_PUBLIC_BASE_URL", "https://Agent.test:443/")
	t.Setenv("POSTRIDER_LOG_FORMAT", "json")
	t.Setenv("POSTRIDER_LOG_LEVEL", "error")
	t.Setenv("GETAIP_SERVER_A2A_PUSH_ENCRYPTION_KEY_HEX", key)
	t.Setenv("POSTRIDER_A2A_PUSH_ENCRYPTION_KEY_HEX", "") // An empty variable hides neither another nor a default.
	t.Setenv("POSTRIDER_LEASE", "")
	config := valid(t, "--log-level=debug --bind=:80")
	if _, err := config.Policy.Check("https://b.test"); err != nil {
		t.Error(err)
	}
	if len(config.KeyRing.IDs()) != 1 || !config.LogJSON || config.LogLevel != slog.LevelDebug || config.PublicBaseURL != "https://agent.test" {
		t.Errorf("got %+v", config)
	}
	t.Setenv("POSTRIDER_A2A_PUSH_ENCRYPTION_KEY_HEX", crypto.GenerateHex()+","+key)
	if ids := valid(t, "").KeyRing.IDs(); len(ids) != 2 || ids[1] != config.KeyRing.IDs()[0] {
		t.Errorf("ids %v, want the two keys of our own variable", ids)
	}

	var help strings.Builder
	options := append(settings.KongOptions(), kong.Writers(&help, &help), kong.Exit(func(int) {}))
	_, _ = kong.Must(&settings.Settings{}, options...).Parse([]string{"--help"})
	text := help.String()
	if !strings.Contains(text, "$POSTRIDER_RETENTION") || !strings.Contains(text, "\nKeys\n") || strings.Contains(text, key) || strings.Contains(text, "hush") {
		t.Errorf("the help lacks a variable or group, or shows a secret:\n%s", text)
	}
}

func TestFilesReadLikeCleanOnes(t *testing.T) {
	t.Parallel()
	const url = "postgres://u:p@db.test/x"
	first, second := crypto.GenerateHex(), crypto.GenerateHex()
	clean := valid(t, database+"--callback-signing-seed-hex="+first+","+second+" --a2a-push-encryption-key-hex="+first)
	for name, save := range map[string]func(string) string{
		"newline":      func(s string) string { return s + "\n" },
		"BOM and CRLF": func(s string) string { return "\ufeff" + s + "\r\n" },
		"UTF-16":       func(s string) string { return "\xff\xfe" + strings.Join(strings.Split(s+"\r\n", ""), "\x00") + "\x00" },
	} {
		key := file(t, save(strings.ToUpper(first)))
		got := valid(t, "--callback-signing-seed-hex="+second+" --callback-signing-seed-file="+key+" --a2a-push-encryption-key-file="+key+
			" --postgres-url-file="+file(t, save(url))+" --native-bearer-token-file="+file(t, save("Token")))
		if !slices.Equal(got.Signer.PublicKeys(), clean.Signer.PublicKeys()) || !slices.Equal(got.KeyRing.IDs(), clean.KeyRing.IDs()) ||
			got.PostgresURL != url || got.Native.Token != "Token" || got.Native.Principal != "native" ||
			!slices.Equal(got.Native.Scopes, []string{"action:read", "action:write"}) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestBadSettingsNameTheFlagAndNoSecret(t *testing.T) {
	t.Parallel()
	token := database + "--native-bearer-token-file=" + file(t, "hush")
	// The last flag of each line is the one at fault.
	for _, args := range []string{
		"--postgres-url=",
		"--postgres-url=postgres://u:hush@db:port/x",
		"--postgres-url-file=postgres://u:hush@db/x",
		database + "--postgres-url=postgres://u:hush@db/x",
		database + "--postgres-max-connections=0",
		database + "--bind=18080",
		database + "--bind=0.0.0.0:80 --public-base-url=",
		database + "--public-base-url=http://agent.test",
		database + "--public-base-url=https://agent.test/path",
		database + "--public-base-url=https://agent.test?hush",
		database + "--public-base-url=https://u:hush@agent.test",
		database + "--service-id=a\x01",
		database + "--native-bearer-token-file=" + file(t, "\n"),
		database + "--native-bearer-token-file=" + file(t, "hush\nhush"),
		database + "--admin-bind=127.0.0.1:0 --console-token-file=" + file(t, strings.Repeat("hush\n", 10)),
		token + " --native-principal=" + strings.Repeat("a", 257),
		token + " --native-principal=a\x7f",
		database + "--callback-signing-seed-hex=hush",
		database + "--callback-signing-seed-file=" + strings.Repeat("hush", 16),
		database + "--a2a-push-encryption-key-file=" + file(t, strings.Repeat("hush", 16)),
		database + "--callback-allowed-host=https://a.test/?hush",
		database + "--callback-allowed-host=*.a.test",
		database + "--callback-allowed-host=a.test:443",
		database + "--callback-allowed-network=10.0.0.1",
		database + "--callback-ca-file=" + file(t, "hush"),
		database + "--callback-timeout=0s",
		database + "--endpoint-concurrency=0",
		database + "--endpoint-rate=NaN",
		database + "--lease=1s",
		database + "--log-level=loud",
		database + "--max-id-size=1025",
		database + "--max-request-size=big",
	} {
		fields := strings.Fields(args)
		flag, _, _ := strings.Cut(fields[len(fields)-1], "=")
		if _, err := resolve(t, args); err == nil || !strings.Contains(err.Error(), flag) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: got %v, want an error that names %s and no secret", args, err, flag)
		}
	}
}

func TestWorkerIgnoresBind(t *testing.T) {
	t.Parallel()
	var given settings.Settings
	if _, err := kong.Must(&given).Parse(strings.Fields(database + "--bind=0.0.0.0:80")); err != nil {
		t.Fatal(err)
	}
	if _, err := given.ResolveWorker(); err != nil {
		t.Error(err)
	}
}
