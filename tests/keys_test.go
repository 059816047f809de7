package tests

import (
	"encoding/hex"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/postrider/postrider/tests/rig"
)

const (
	seedFlag = "--callback-signing-seed-file"
	keyFlag  = "--a2a-push-encryption-key-file"
)

func runKeysGenerate(t *testing.T, args ...string) *rig.Process {
	t.Helper()
	process := rig.Launch(t, rig.Binary(t, "postrider"), append([]string{"keys", "generate"}, args...))
	process.Wait()
	return process
}

// generatedKey returns the flag that names a new key's file.
func generatedKey(t *testing.T, flag string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "key")
	wantEqual(t, "the status of keys generate", runKeysGenerate(t, path).Wait(), 0)
	return flag + "=" + path
}

func givenKey(t *testing.T, flag string, key []byte) string {
	t.Helper()
	return flag + "=" + rig.WriteFile(t, hex.EncodeToString(key))
}

func launchReseal(t *testing.T, cluster *rig.Cluster, flags ...string) *rig.Process {
	t.Helper()
	// A server's variable that a reseal has no use for must not stop it.
	return rig.Launch(t, rig.Binary(t, "postrider"), append([]string{"keys", "reseal"}, flags...),
		"POSTRIDER_POSTGRES_URL="+cluster.DatabaseURL, "POSTRIDER_ACTIONS=on-another-host.yaml")
}

// resealWith runs a reseal that must succeed, and returns its counts.
func resealWith(t *testing.T, cluster *rig.Cluster, keys ...string) gjson.Result {
	t.Helper()
	process := launchReseal(t, cluster, append(keys, "--json")...)
	if process.Wait() != 0 || !gjson.Valid(process.Log()) {
		t.Fatalf("want success and nothing but JSON, got %q", process.Log())
	}
	return gjson.Parse(process.Log())
}

func publishedWebhookKeys(api *rig.API) (keys []string) {
	for _, key := range api.Do(http.MethodGet, "/.well-known/webhook-keys.json", "").Get("keys").Array() {
		keys = append(keys, key.String())
	}
	return keys
}

func TestKeysGenerate(t *testing.T) {
	t.Parallel()
	isKey := regexp.MustCompile(`^[0-9a-f]{64}\n$`).MatchString
	first, second := runKeysGenerate(t).Log(), runKeysGenerate(t).Log()
	if !isKey(first) || !isKey(second) || first == second {
		t.Errorf("want two keys, got %q and %q", first, second)
	}

	path := filepath.Join(t.TempDir(), "key")
	wantEqual(t, "what is printed beside a file", runKeysGenerate(t, path).Log(), "")
	written := string(must(os.ReadFile(path))(t))
	wantEqual(t, "the file holds a key", isKey(written), true)
	wantEqual(t, "its mode", must(os.Stat(path))(t).Mode().Perm(), 0o600)

	wantRefusal(t, runKeysGenerate(t, path), "exists", "new name")
	wantEqual(t, "the key after a second run", string(must(os.ReadFile(path))(t)), written)
	wantRefusal(t, runKeysGenerate(t, filepath.Join(t.TempDir(), "missing", "key")), "no such file")
}

// It follows the steps in docs/security.md.
func TestBothKeysAreRotatedUnderLoad(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	oldSeed, oldKey := givenKey(t, seedFlag, cluster.Seed), givenKey(t, keyFlag, cluster.EncryptionKey)
	newSeed, newKey := generatedKey(t, seedFlag), generatedKey(t, keyFlag)
	api, workers := cluster.StartAPI(), []*rig.Process{cluster.StartWorker(), cluster.StartWorker()}
	receiver, laggard := cluster.NewReceiver(), cluster.NewReceiver()
	load := startSteadyLoad(t, api, receiver)
	load.awaitProgress()

	// This config is sealed before the rotation, and owed its last events after it.
	release := laggard.Hold(func(c rig.Callback) bool { return c.Sequence == 2 })
	owed := api.Start(rig.Send{Push: laggard.ConfigWith(loadToken, loadCredentials)})
	laggard.Await(owed, 2)

	// A rollout replaces one process at a time, and then receivers refresh their keys.
	rollOut := func(flags ...string) {
		for i, old := range workers {
			workers[i] = cluster.StartWorker(flags...)
			wantEqual(t, "an old worker's status", old.Terminate(), 0)
			load.awaitProgress()
		}
		old := api
		api = cluster.StartAPI(flags...)
		load.routeTo(api)
		wantEqual(t, "the old api's status", old.Terminate(), 0)
		receiver.Trust(publishedWebhookKeys(api)...)
		laggard.Trust(publishedWebhookKeys(api)...)
		load.awaitProgress()
		wantEqual(t, "the status of /ready", api.Do(http.MethodGet, "/ready", "").Status, http.StatusOK)
	}
	rollOut(oldSeed, newSeed, oldKey, newKey)
	both := publishedWebhookKeys(api)
	wantEqual(t, "published keys", len(both), 2)
	rollOut(oldSeed, newSeed, newKey, oldKey)
	if moved := resealWith(t, cluster, newKey, oldKey).Get("moved").Int(); moved == 0 {
		t.Error("the reseal moved nothing")
	}
	wantEqual(t, "moved by a second reseal", resealWith(t, cluster, newKey).Get("moved").Raw, "0")
	rollOut(newSeed, newKey)
	wantEqual(t, "the keys published in the end", strings.Join(publishedWebhookKeys(api), " "), both[1])

	release()
	laggard.AwaitLog(owed, rig.EchoLog)
	wantSecrets(t, laggard.All())
	load.finish(cluster)
	wantEqual(t, "a process lacked a key", strings.Contains(cluster.Logs(), "not ready"), false)
}

func TestResealJoinsARunningEmbeddedPostgres(t *testing.T) {
	t.Parallel()
	program, storage := rig.Binary(t, "postrider"), filepath.Join(newDevClone(t), "storage")
	oldKey, newKey := generatedKey(t, keyFlag), generatedKey(t, keyFlag)
	reseal := func() *rig.Process {
		return rig.Launch(t, program, []string{"keys", "reseal", "--storage-dir", storage, newKey, oldKey})
	}
	server := rig.Launch(t, program, []string{"serve", "--bind=127.0.0.1:0", "--storage-dir", storage, newKey, oldKey,
		"--native-bearer-token-file", rig.WriteFile(t, loadToken)}).AwaitReady()

	if process := reseal(); process.Wait() != 0 || !strings.Contains(process.Log(), "0 unopened") {
		t.Errorf("want a reseal beside the service, got %q", process.Log())
	}
	wantState(t, rig.NewClient(t, server.URL, loadToken).Send(rig.Send{}), rig.Completed)
	wantEqual(t, "the service's status", server.Terminate(), 0)

	storage += "-mistyped"
	wantRefusal(t, reseal(), "holds no database")
}

func TestAProcessThatLacksAKeyInUseSaysSoAndLosesNothing(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	usedKey, otherKey := givenKey(t, keyFlag, cluster.EncryptionKey), generatedKey(t, keyFlag)
	api, receiver := cluster.StartAPI(), cluster.NewReceiver()
	id := api.Start(rig.Send{Push: receiver.ConfigWith(loadToken, loadCredentials)})

	lackingAPI, lackingWorker := cluster.StartAPI(otherKey), cluster.StartWorker(otherKey)
	for _, process := range []*rig.Process{lackingAPI.Process, lackingWorker} {
		awaitLogged(t, process, "which is missing: add it with "+keyFlag)
	}
	for _, asked := range []*rig.API{api, lackingAPI} {
		awaitReadiness(t, asked, "encryption key")
		wantEqual(t, "the status of /ready", asked.Do(http.MethodGet, "/ready", "").Status, http.StatusServiceUnavailable)
	}
	api.AwaitState(id, rig.Completed)
	rig.Eventually(t, "the worker has put the config back, and left it for two sweeps", func() bool {
		return cluster.Count("push_configs WHERE fence >= 1 AND due_at < now() - interval '2 seconds'") == 1
	})
	wantEqual(t, "callbacks without the key", len(receiver.All()), 0)
	wantEqual(t, "attempts spent without the key", len(cluster.Attempts(id)), 0)

	// A worker with the key delivers, although the other still runs.
	mended := cluster.StartWorker(usedKey, otherKey)
	wantDelivered(t, receiver, 0, id)
	wantSecrets(t, receiver.All())
	awaitReadiness(t, api, `"status":"ready"`)

	// Once no row needs the key, those that lack it are ready with no restart.
	mended.Terminate()
	wantRefusal(t, launchReseal(t, cluster, otherKey), "1 push configs seen, 0 moved, 1 unopened", keyFlag)
	wantRefusal(t, launchReseal(t, cluster), "no encryption key", keyFlag)
	wantEqual(t, "the reseal's counts", resealWith(t, cluster, otherKey, usedKey).Raw, `{"seen":1,"moved":1,"unopened":0}`+"\n")
	awaitReadiness(t, lackingAPI, `"status":"ready"`)
}
