package tests

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

var serverCommands = []string{"api", "worker", "postrider serve"}

// wantRefusal checks that a process exits with an error that has each of the words.
func wantRefusal(t *testing.T, process *rig.Process, words ...string) {
	t.Helper()
	if status := process.Wait(); status <= 0 {
		t.Errorf("%s: want a failing exit status, got %d", process, status)
	}
	for _, word := range words {
		if !strings.Contains(process.Log(), word) {
			t.Errorf("%s: want a message with %q, got %q", process, word, process.Log())
		}
	}
}

func TestManyProcessesMigrateAtOnce(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t, "--postgres-max-connections=4")
	for _, command := range serverCommands {
		rig.Binary(t, strings.Fields(command)[0]) // A build must not space the starts out.
	}

	var processes []*rig.Process
	for i := range 9 {
		processes = append(processes, cluster.Launch(serverCommands[i%len(serverCommands)]))
	}
	for _, process := range processes {
		process.AwaitReady()
	}

	receiver := cluster.NewReceiver()
	wantDelivered(t, receiver, 0, startTasks(cluster.Connect(processes[0]), receiver, 20)...)
}

func TestANewerSchemaIsRefusedOnlyIfIncompatible(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	api := cluster.StartAPI()

	cluster.Exec("INSERT INTO schema_version (version_id, is_applied) VALUES (9999, true)")
	api.Restart()
	api.Start(rig.Send{})

	cluster.Exec("UPDATE schema_compatibility SET oldest_program = 9999")
	for _, command := range serverCommands {
		wantRefusal(t, cluster.Launch(command), "schema")
	}
}

func TestAnUpgradeFromSchema3KeepsWhatIsStored(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	api, receiver := cluster.StartAPI(), cluster.NewReceiver()
	cluster.Exec("DELETE FROM schema_version WHERE version_id = 4")
	for _, table := range []string{"tasks", "events", "push_configs", "attempts"} {
		cluster.Exec("ALTER TABLE " + table + " RESET (autovacuum_vacuum_cost_limit)")
	}
	ids := startTasks(api, receiver, 20)

	cluster.StartWorker()
	wantDelivered(t, receiver, 0, ids...)
	wantEqual(t, "tables that are vacuumed faster", cluster.Count("pg_class WHERE 'autovacuum_vacuum_cost_limit=2000' = ANY (reloptions)"), 4)
}

func TestBadSettingsStopTheStart(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	const secret = "not-a-key-but-a-secret"

	for _, test := range []struct{ flag, mend string }{
		{rig.Without("--postgres-url"), "give"},
		{"--postgres-url=postgres://user:" + secret + "@127.0.0.1:port/db", "postgres://"},
		{"--public-base-url=https://agent.example/path", "no path"},
		{"--public-base-url=http://agent.example", "https"},
		{"--native-bearer-token-file=" + t.TempDir() + "/missing", "no such file"},
		{"--native-bearer-token-file=" + rig.WriteFile(t, "\n"), "empty"},
		{"--callback-signing-seed-hex=" + secret, "hex"},
		{"--a2a-push-encryption-key-file=" + rig.WriteFile(t, "abcd"), "32"},
		{"--callback-allowed-host=https://hooks.example/", "without scheme"},
		{"--callback-allowed-network=10.0.0.0", "/32"},
		{"--callback-ca-file=" + rig.WriteFile(t, secret), "PEM"},
		{"--default-skill=juggle", rig.Echo},
		{"--lease=1s", "2s"},
		{"--no-such-flag", "unknown"},
	} {
		name, _, _ := strings.Cut(test.flag, "=")
		for _, command := range serverCommands {
			process := cluster.Launch(command, test.flag)
			wantRefusal(t, process, name, test.mend)
			if strings.Contains(process.Log(), secret) {
				t.Errorf("%s repeats the secret given to %s", command, name)
			}
		}
	}

	taken := strings.TrimPrefix(cluster.StartAPI().URL(), "http://")
	wantRefusal(t, cluster.Launch("api", "--bind="+taken), "--bind", taken)
}

func TestSettingsComeFromTheEnvironmentAndFromUntidyFiles(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t, rig.Without("--postgres-url"), rig.Without("--native-bearer-token-file"),
		rig.Without("--callback-signing-seed-file"), rig.Without("--a2a-push-encryption-key-file"))
	cluster.Env = []string{
		"POSTRIDER_POSTGRES_URL_FILE=" + rig.WriteFile(t, cluster.DatabaseURL+"\n"),
		"POSTRIDER_NATIVE_BEARER_TOKEN_FILE=" + rig.WriteFile(t, cluster.Token+"\r\n"),
		"POSTRIDER_CALLBACK_SIGNING_SEED_FILE=" + rig.WriteFile(t, "\ufeff"+strings.ToUpper(hex.EncodeToString(cluster.Seed))+"\r\n"),
		"GETAIP_SERVER_A2A_PUSH_ENCRYPTION_KEY_HEX=" + hex.EncodeToString(cluster.EncryptionKey),
	}
	api, receiver := cluster.StartAPI(), cluster.NewReceiver()
	cluster.StartWorker()

	wantDelivered(t, receiver, 0, startTasks(api, receiver, 1)...)
}
