package tests

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/tidwall/gjson"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/postrider/postrider/tests/rig"
)

// runTokens runs `postrider tokens` on the cluster's database, to its end.
func runTokens(t *testing.T, cluster *rig.Cluster, args ...string) *rig.Process {
	t.Helper()
	process := rig.Launch(t, rig.Binary(t, "postrider"), append([]string{"tokens"}, args...), "POSTRIDER_POSTGRES_URL="+cluster.DatabaseURL)
	process.Wait()
	return process
}

func tokensJSON(t *testing.T, cluster *rig.Cluster, args ...string) gjson.Result {
	t.Helper()
	process := runTokens(t, cluster, append(args, "--json")...)
	if process.Wait() != 0 || !gjson.Valid(process.Log()) {
		t.Fatalf("want success and nothing but JSON, got %q", process.Log())
	}
	return gjson.Parse(process.Log())
}

// wantEndedStream reads a stream of a task that stands still, which must end for its credential.
func wantEndedStream(t *testing.T, stream *rig.Stream) {
	t.Helper()
	events := stream.Rest()
	if events.String() != "1:task 0:error" || !strings.Contains(events[1].Raw, "revoked, or has expired") {
		t.Errorf("want the task and then the end of the credential, got %s", events)
	}
}

func TestTheTokensCommand(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	wantEqual(t, "the list of a new database", strings.TrimSpace(tokensJSON(t, cluster, "list").Raw), "[]")
	api := cluster.StartAPI()

	printed := must(exec.Command(rig.Binary(t, "postrider"), "tokens", "create", "--principal=bob", "--postgres-url="+cluster.DatabaseURL).Output())(t)
	bob := strings.TrimSuffix(string(printed), "\n")
	wantEqual(t, "the caller", whoAmI(api.Client, bob).Result().Get("[principal,scopes]").Raw, `["bob",["action:read","action:write"]]`)
	ann := tokensJSON(t, cluster, "create", "--principal=ann", "--scope=a,b", "--scope=c", "--expires=never")
	wantEqual(t, "the caller", whoAmI(api.Client, ann.Get("token").String()).Result().Get("[principal,scopes]").Raw, `["ann",["a","b","c"]]`)

	listed := tokensJSON(t, cluster, "list")
	wantEqual(t, "principals", listed.Get("#.principal").Raw, `["bob","ann"]`)
	wantEqual(t, "the default life", listed.Get("0.expires_at").Time().Sub(listed.Get("0.created_at").Time()), 90*24*time.Hour)
	wantEqual(t, "an expiry for never", listed.Get("1.expires_at").Exists(), false)
	wantEqual(t, "one principal's", tokensJSON(t, cluster, "list", "--principal=ann").Get("#.id").Raw, "["+ann.Get("id").Raw+"]")

	revoked := tokensJSON(t, cluster, "revoke", ann.Get("id").String())
	wantEqual(t, "a second revoke", tokensJSON(t, cluster, "revoke", ann.Get("id").String()).Raw, revoked.Raw)
	brief := tokensJSON(t, cluster, "create", "--principal=brief", "--expires=1s")
	awaitRefused(t, api.Client, brief.Get("token").String())
	awaitRefused(t, api.Client, ann.Get("token").String())
	wantEqual(t, "those in force", tokensJSON(t, cluster, "list").Get("#.principal").Raw, `["bob"]`)
	table := runTokens(t, cluster, "list", "--all").Log()
	if !regexp.MustCompile(`^ID .*\ncr_\w+ +bob .* active\ncr_\w+ +ann +a,b,c .* never +revoked\ncr_\w+ +brief .* expired\n$`).MatchString(table) {
		t.Errorf("the table is\n%s", table)
	}

	for bad, words := range map[string]string{
		"--expires=0": "90d", "--expires=-1h": "90d", "--expires=999999d": "290 years", "--scope=a b": "--scope", "--scope=": "--scope",
	} {
		wantRefusal(t, runTokens(t, cluster, "create", "--principal=eve", bad), words)
	}
	wantRefusal(t, runTokens(t, cluster, "create", "--principal=eve\x1b[2J"), "--principal", "control")
	wantEqual(t, "credentials", cluster.Count("credentials"), 3)
	mistaken := runTokens(t, cluster, "revoke", bob)
	wantRefusal(t, mistaken, "no such credential", "cr_")

	for where, text := range map[string]string{"a list": listed.Raw + table, "an error": mistaken.Log(), "the log": cluster.Logs(), "the database": dumpDatabase(t, cluster)} {
		wantEqual(t, "the token is in "+where, reveals(text, bob), false)
	}
}

// No worker runs, so only the revocation can end what waits here.
func TestARevocationEndsAllThatIsOpenOnEveryReplica(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t, withGRPC)
	replicas := []*rig.API{cluster.StartAPI(), cluster.StartAPI()}
	doomed, spared := cluster.IssueToken("bob"), cluster.IssueToken("bob")
	id := replicas[0].WithToken(doomed.Token).Start(rig.Send{})
	survivor := replicas[1].WithToken(spared.Token).Subscribe(id)
	ctx, cancel := context.WithTimeout(metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+doomed.Token), rig.Patience)
	defer cancel()

	var afterwards []func()
	for _, api := range replicas {
		client, conn := api.WithToken(doomed.Token), grpcConnection(t, api)
		lateCall := must(conn.NewStream(ctx, &grpc.StreamDesc{}, a2apb.A2AService_CancelTask_FullMethodName))(t)
		overGRPC := must(a2apb.NewA2AServiceClient(conn).SubscribeToTask(ctx, &a2apb.SubscribeToTaskRequest{Id: id}))(t)
		must(overGRPC.Recv())(t)
		overRPC, overREST := client.Subscribe(id), client.Over(t, rig.HTTPJSON).Stream(rig.Send{})
		finishSend := beginSlowSend(t, api, doomed.Token)
		blocked := make(chan rig.Reply, 1)
		go func() {
			reply, _ := client.Try(ctx, "SendMessage", rig.Send{}.Params()) // no reply has no status
			blocked <- reply
		}()

		afterwards = append(afterwards, func() {
			wantEndedStream(t, overRPC)
			wantEndedStream(t, overREST)
			wantEqual(t, "keep-alives that they lived to send", overRPC.Comments+overREST.Comments, 0)
			_, err := overGRPC.Recv()
			wantEqual(t, "the gRPC stream", status.Code(err), codes.Unauthenticated)
			wantStatus(t, <-blocked, http.StatusUnauthorized, "revoked")
			wantEqual(t, "a new request", whoAmI(client, doomed.Token).Status, http.StatusUnauthorized)

			wantEqual(t, "a send whose body came late", finishSend(), http.StatusUnauthorized)
			rig.Check(t, lateCall.SendMsg(&a2apb.CancelTaskRequest{Id: id}))
			wantEqual(t, "a gRPC call whose request came late", status.Code(lateCall.RecvMsg(new(a2apb.Task))), codes.Unauthenticated)
		})
	}
	rig.Eventually(t, "the sends are stored", func() bool { return cluster.Count("tasks") == 5 })

	tokensJSON(t, cluster, "revoke", doomed.ID)
	revoked := time.Now()
	for _, check := range afterwards {
		check()
	}
	t.Logf("all had ended after %s", time.Since(revoked))
	wantEqual(t, "tasks", cluster.Count("tasks"), 5)
	replicas[0].WithToken(spared.Token).Cancel(id).Result()
	wantEqual(t, "the stream of the principal's other token", survivor.Rest().String(), "1:task 2:canceled")
}

// beginSlowSend returns once the api has accepted the token and waits for the
// body. finish sends that, and returns the status.
func beginSlowSend(t *testing.T, api *rig.API, token string) (finish func() int) {
	t.Helper()
	conn := must(net.Dial("tcp", strings.TrimPrefix(api.URL(), "http://")))(t)
	t.Cleanup(func() { _ = conn.Close() })
	rig.Check(t, conn.SetDeadline(time.Now().Add(rig.Patience)))
	body, replies := encoded(t, rig.Send{ReturnImmediately: true}.Params()), bufio.NewReader(conn)
	nextStatus := func() int {
		response, err := http.ReadResponse(replies, nil)
		rig.Check(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	must(fmt.Fprintf(conn, "POST /a2a/v1/message:send HTTP/1.1\r\nHost: localhost\r\nA2A-Version: 1.0\r\n"+
		"Authorization: Bearer %s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", token, len(body)))(t)
	wantEqual(t, "the answer to the headers", nextStatus(), http.StatusContinue)
	return func() int {
		must(io.WriteString(conn, body))(t)
		return nextStatus()
	}
}

func TestAShortStaticTokenIsWarnedOfBehindAPublicURL(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	const public, secret = "--public-base-url=https://agent.test", "open-sesame"
	short := "--native-bearer-token-file=" + rig.WriteFile(t, secret)
	warns := func(flags ...string) bool {
		return strings.Contains(cluster.StartAPI(flags...).Log(), "can be guessed")
	}
	wantEqual(t, "short and public", warns(short, public), true)
	wantEqual(t, "short and local", warns(short), false)
	wantEqual(t, "long and public", warns(public), false)
	wantEqual(t, "none and public", warns(rig.Without("--native-bearer-token-file"), public), false)
	wantEqual(t, "the token is in the log", strings.Contains(cluster.Logs(), secret), false)
}

func TestAReplicaThatCannotHearOfRevocationsTrustsNoStoredToken(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	api := cluster.StartAPI()
	token := cluster.IssueToken("bob").Token
	whoAmI(api.Client, token).Result()

	cluster.Exec("ALTER TABLE credentials RENAME TO unreadable")
	time.Sleep(5 * time.Second) // the promised bound on a revocation, which a slow machine cannot make too short
	wantEqual(t, "the first answer after that", whoAmI(api.Client, token).Status, http.StatusInternalServerError)
	cluster.Exec("ALTER TABLE unreadable RENAME TO credentials")
	whoAmI(api.Client, token).Result()
}
