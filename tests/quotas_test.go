package tests

import (
	"net/http"
	"sync/atomic"
	"testing"

	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/postrider/postrider/tests/rig"
)

func TestTheRequestRateIsPerPrincipal(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t, withGRPC, "--request-rate=1")
	api := cluster.StartAPI()

	onEachBinding(t, api, func(t *testing.T, client *rig.Client) {
		principal := "eager over " + string(client.Binding())
		var reply rig.Reply
		accepted := 0
		// Each try has a new token, so the limit that it meets is the principal's.
		rig.Eventually(t, "a send is refused", func() bool {
			reply = client.WithToken(cluster.IssueToken(principal).Token).Call("SendMessage", rig.Send{ReturnImmediately: true}.Params())
			if reply.OK() {
				accepted++
			}
			return !reply.OK()
		})
		wantStatus(t, reply, http.StatusTooManyRequests, "1 a second")
		wantEqual(t, "Retry-After", reply.Header.Get("Retry-After"), "1")
		wantEqual(t, "tasks", cluster.Count("tasks WHERE principal = $1", principal), accepted)

		whoAmI(client, cluster.IssueToken("neighbour of "+principal).Token).Result()
		token := cluster.IssueToken(principal).Token
		rig.Eventually(t, "it is served again", func() bool { return whoAmI(client, token).OK() })
	})

	client := a2apb.NewA2AServiceClient(grpcConnection(t, api))
	ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+cluster.Token)
	var err error
	rig.Eventually(t, "a gRPC call is refused", func() bool {
		_, err = client.ListTasks(ctx, &a2apb.ListTasksRequest{})
		return err != nil
	})
	wantEqual(t, "the code", status.Code(err), codes.ResourceExhausted)
	var seconds int64
	for _, detail := range status.Convert(err).Details() {
		if retry, ok := detail.(*errdetails.RetryInfo); ok {
			seconds = retry.GetRetryDelay().GetSeconds()
		}
	}
	wantEqual(t, "the retry delay", seconds, 1)
}

func TestRacingSendsStopAtTheLimitOfUnfinishedTasks(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t, "--max-unfinished-tasks=100")
	api := cluster.StartAPI()
	var accepted atomic.Int32
	send := func(int) {
		if reply := api.Call("SendMessage", rig.Send{ReturnImmediately: true}.Params()); reply.OK() {
			accepted.Add(1)
		} else {
			wantStatus(t, reply, http.StatusTooManyRequests, "100 unfinished tasks")
		}
	}
	rig.Concurrently(300, 32, send)
	// A send under way may be counted twice, which refuses another a little early.
	rig.Eventually(t, "the room is used up", func() bool { send(0); return accepted.Load() >= 100 })
	wantEqual(t, "tasks", cluster.Count("tasks"), 100)
}
