package api

import (
	"math"
	"net"
	"strings"
	"testing"

	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"
)

func TestGRPCRefusals(t *testing.T) {
	t.Parallel()
	socket, server := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")), newServer(0).GRPC()
	go func() { _ = server.Serve(socket) }()
	defer server.Stop()
	connection := must(grpc.NewClient(socket.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer func() { _ = connection.Close() }()

	var deep any
	for range 9 {
		deep = []any{deep}
	}
	large := strings.Repeat("x", 5000)
	for _, c := range []struct {
		token, version string
		value          any
		code           codes.Code
		text           string
	}{
		{"wrong", "1.0", large, codes.Unauthenticated, ""},
		{"token", "0.3", nil, codes.FailedPrecondition, "A2A-Version"},
		{"token", "1.0", large, codes.ResourceExhausted, "4096"},
		{"token", "1.0", deep, codes.InvalidArgument, "nested"},
		{"token", "1.0", math.NaN(), codes.InvalidArgument, "NaN"},
		{"token", "1.0.1", nil, codes.Internal, "internal error"}, // the panic of a server without tasks
	} {
		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+c.token, "a2a-version", c.version)
		_, err := a2apb.NewA2AServiceClient(connection).SendMessage(ctx, &a2apb.SendMessageRequest{
			Metadata: must(structpb.NewStruct(map[string]any{"value": c.value})),
		})
		if got := status.Convert(err); got.Code() != c.code || !strings.Contains(got.Message(), c.text) {
			t.Errorf("got %v, want %v with %q", err, c.code, c.text)
		}
	}
}
