package tests

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/postrider/postrider/actions"
	"github.com/postrider/postrider/tests/rig"
)

type composeService struct {
	Entrypoint, Command, Ports []string
	Environment                map[string]*string
	Healthcheck                struct{ Test []string }
	Deploy                     struct{ Replicas int }
	ContainerName              string        `yaml:"container_name"`
	StopGracePeriod            time.Duration `yaml:"stop_grace_period"`
}

func readCompose(t *testing.T) map[string]composeService {
	var file struct{ Services map[string]composeService }
	rig.Check(t, yaml.Unmarshal([]byte(rig.ReadFile(t, filepath.Join(rig.Root(t), "compose.yaml"))), &file))
	return file.Services
}

// container is a service of compose.yaml as a plain process. Only what an engine
// would give it differs: the volume is a directory, and its ports are free ones.
type container struct {
	*rig.Process
	url    string
	admin  string
	health []string
}

func startContainer(t *testing.T, service composeService, secrets string, dotEnv map[string]string) container {
	bind, admin := rig.FreeAddress(), rig.FreeAddress()
	local := strings.NewReplacer("/secrets/", secrets+"/", "0.0.0.0:18080", bind, "0.0.0.0:18090", admin, "127.0.0.1:18090", admin)
	var env []string
	for name, value := range dotEnv {
		env = append(env, name+"="+value)
	}
	for name, value := range service.Environment {
		if value != nil { // One with no value comes from .env.
			env = append(env, name+"="+local.Replace(os.Expand(*value, func(reference string) string {
				name, fallback, _ := strings.Cut(reference, ":-")
				return cmp.Or(dotEnv[name], fallback)
			})))
		}
	}
	c := container{Process: rig.Launch(t, rig.Binary(t, service.Command[0]), service.Command[1:], env...).AwaitReady(), url: "http://" + bind, admin: "http://" + admin}
	wantEqual(t, "a health check that needs no shell", service.Healthcheck.Test[0], "CMD")
	for _, word := range service.Healthcheck.Test[1:] {
		c.health = append(c.health, local.Replace(word))
	}
	return c
}

func (c container) check(t *testing.T) (status int, output string) {
	probe := rig.Launch(t, rig.Binary(t, c.health[0]), c.health[1:])
	return probe.Wait(), probe.Log()
}

// makeComposeSecrets runs the service "secrets", with this user in place of the image's.
func makeComposeSecrets(t *testing.T, service composeService, dir, postgresHost string) {
	local := strings.NewReplacer("$$", "$", "65532:65532", fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()), "@postgres/", "@"+postgresHost+"/")
	args := []string{"-c", `cd "$0" && exec "$@"`, dir}
	for _, word := range service.Entrypoint {
		args = append(args, local.Replace(word))
	}
	runToSuccess(t, "sh", args...)
}

func TestComposesCommandsAndEnvironmentWork(t *testing.T) {
	t.Parallel()
	services, secrets := readCompose(t), t.TempDir()
	secret := func(name string) string { return rig.ReadFile(t, filepath.Join(secrets, name)) }

	postgres := rig.NewPostgres(t, strings.Split(strings.Join(services["postgres"].Command, " "), " -c ")[1:]...)
	address, err := url.Parse(postgres.URL())
	rig.Check(t, err)
	makeComposeSecrets(t, services["secrets"], secrets, address.Host)
	key := secret("encryption-key")
	makeComposeSecrets(t, services["secrets"], secrets, address.Host)
	wantEqual(t, "the key after a second start", secret("encryption-key"), key)

	// What the Postgres image does with its environment.
	cluster, environment := rig.NewOn(t, postgres.URL()), services["postgres"].Environment
	user, password := *environment["POSTGRES_USER"], secret(filepath.Base(*environment["POSTGRES_PASSWORD_FILE"]))
	cluster.Exec(fmt.Sprintf("CREATE USER %s PASSWORD '%s'", user, password))
	cluster.Exec(fmt.Sprintf("CREATE DATABASE %s OWNER %[1]s", user))

	dotEnv := map[string]string{
		"POSTRIDER_CALLBACK_ALLOWED_HOST": "127.0.0.1", "POSTRIDER_CALLBACK_ALLOWED_NETWORK": "127.0.0.0/8", "POSTRIDER_CALLBACK_CA_FILE": cluster.CAFile,
	}
	api := startContainer(t, services["api"], secrets, dotEnv)
	if status, output := api.check(t); status != 1 || !strings.Contains(output, "no worker is alive") {
		t.Errorf("the health check with no worker: want 1 and the cause, got %d %s", status, output)
	}
	all := []container{api}
	for range services["worker"].Deploy.Replicas {
		all = append(all, startContainer(t, services["worker"], secrets, dotEnv))
	}
	for _, c := range all {
		if status, output := c.check(t); status != 0 {
			t.Errorf("the health check of %s: %s", c, output)
		}
	}

	cluster.Seed, err = hex.DecodeString(secret("signing-seed"))
	rig.Check(t, err)
	receiver := cluster.NewReceiverFor(*services["api"].Environment["POSTRIDER_NATIVE_PRINCIPAL"])
	client := rig.NewClient(t, func() string { return api.url }, secret("token"))
	wantDelivered(t, receiver, 0, client.Start(rig.Send{Push: receiver.ConfigWith("token", "credentials")}))

	console := rig.NewClient(t, func() string { return api.admin }, "").Do(http.MethodGet, "/", "")
	wantEqual(t, "the console asks for its token", strings.Contains(console.Body, `type="password"`), true)

	for _, c := range all {
		wantEqual(t, "exit status", c.Terminate(), 0)
	}
	status, _ := api.check(t)
	wantEqual(t, "the health check of a stopped api", status, 1)
}

func TestComposeLetsWorkersScaleAndDrain(t *testing.T) {
	t.Parallel()
	worker := readCompose(t)["worker"]
	wantEqual(t, "published ports", len(worker.Ports), 0)
	wantEqual(t, "container name", worker.ContainerName, "")
	wantEqual(t, "a fixed drain timeout", worker.Environment["POSTRIDER_DRAIN_TIMEOUT"], nil)
	wantEqual(t, "stop grace", worker.StopGracePeriod, actions.DefaultTimeout+15*time.Second)
}
