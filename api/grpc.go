package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/postrider/postrider/identity"
	"github.com/postrider/postrider/internal/telemetry"
	"github.com/postrider/postrider/tasks"
	"github.com/postrider/postrider/wire"
)

// firstEventHeader numbers a stream's first message, since gRPC has no id per
// message. The rest count on from it, which gives the Last-Event-ID to resume with.
const firstEventHeader = "first-event-id"

// GRPC returns a new server for the gRPC binding. It speaks no TLS.
func (s *Server) GRPC() *grpc.Server {
	server := grpc.NewServer(
		grpc.MaxRecvMsgSize(s.options.Limits.RequestBytes),
		grpc.MaxHeaderListSize(64<<10),
		grpc.ConnectionTimeout(10*time.Second),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: keepAliveEvery, Timeout: writePatience, MaxConnectionIdle: 2 * time.Minute}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	)
	// Every method is registered as a stream, which is the same on the wire,
	// because only then is the caller checked before the request is read.
	generated := new(a2apb.Task).ProtoReflect().Descriptor().ParentFile().Services().ByName("A2AService")
	service := grpc.ServiceDesc{ServiceName: string(generated.FullName())}
	for _, op := range operations {
		method := generated.Methods().ByName(protoreflect.Name(op.name))
		input, output := messageType(method.Input()), messageType(method.Output())
		service.Streams = append(service.Streams, grpc.StreamDesc{
			StreamName: op.name, ServerStreams: method.IsStreamingServer(),
			Handler: func(_ any, stream grpc.ServerStream) error {
				// In a header, the id would keep a client's retry policy from repeating a refused call.
				requestID := wire.NewID()
				stream.SetTrailer(metadata.Pairs("x-request-id", requestID))
				ctx := telemetry.WithRequestID(stream.Context(), requestID)
				g := &grpcCall{ServerStream: stream, limits: &s.options.Limits, input: input, output: output}
				if err := recovering(func() error { return op.serveGRPC(ctx, s, g) }); err != nil {
					return statusOf(publicError(ctx, err, "gRPC "+op.name)).Err()
				}
				return nil
			},
		})
	}
	server.RegisterService(&service, nil)
	return server
}

func messageType(message protoreflect.MessageDescriptor) protoreflect.MessageType {
	found, _ := protoregistry.GlobalTypes.FindMessageByName(message.FullName()) // a2apb registers them all
	return found
}

// grpcCall is one gRPC request and its replies.
type grpcCall struct {
	grpc.ServerStream
	caller        identity.Caller
	limits        *wire.Limits
	input, output protoreflect.MessageType
	// lastSent is the size of the message that the client may still be reading.
	lastSent int
}

func (op *operation) serveGRPC(ctx context.Context, s *Server, g *grpcCall) error {
	header := g.header()
	caller, err := s.authorize(ctx, header, op.scope)
	if err != nil {
		return err
	}
	if err := require10(majorMinor(header.Get(versionHeader))); err != nil {
		return err
	}
	g.caller = caller
	output, err := op.run(ctx, s, call{caller: caller, header: header, decode: g.decode})
	if err != nil {
		return err
	}
	if stream, ok := output.(*tasks.Stream); ok {
		return g.relay(stream)
	}
	body, err := encode(output)
	if err != nil {
		return err
	}
	return g.send(body)
}

func (g *grpcCall) header() http.Header {
	given, _ := metadata.FromIncomingContext(g.Context())
	header := make(http.Header, len(given))
	for name, values := range given {
		header[http.CanonicalHeaderKey(name)] = values
	}
	return header
}

// decode goes through ProtoJSON, so that every binding has the same rules.
func (g *grpcCall) decode(request any) error {
	message := g.input.New().Interface()
	if within(readPatience, func() error { return g.RecvMsg(message) }) != nil {
		// For a message that is malformed or too large, gRPC has sent its own status.
		return wire.Errorf(wire.InvalidRequest, "the request did not arrive whole")
	}
	if g.caller.Ended() { // while the request was on its way
		return identity.ErrEnded
	}
	// The official Go client sends a 0 for a page size that its caller left out.
	if list, ok := message.(*a2apb.ListTasksRequest); ok && list.GetPageSize() == 0 {
		list.PageSize = nil
	}
	body, err := protojson.Marshal(message)
	if err != nil {
		return wire.Invalid("the request", "holds a value that JSON cannot: NaN, an infinity, a Value of no kind or a time out of range")
	}
	if err := g.limits.CheckDepth(body); err != nil {
		return err
	}
	return wire.Decode(body, request)
}

func (g *grpcCall) relay(stream *tasks.Stream) error {
	defer stream.Close()
	for {
		events, err := stream.Next(g.Context(), keepAliveEvery)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, event := range events {
			if g.lastSent == 0 {
				_ = g.SetHeader(metadata.Pairs(firstEventHeader, strconv.Itoa(event.Seq))) // a dead stream fails the send
			}
			if err := g.send(event.Body); err != nil {
				return err
			}
		}
	}
}

// send waits until the client has taken the message before, for a time that
// grows with that message's size. A client that has stopped reading is dropped.
func (g *grpcCall) send(body []byte) error {
	message := g.output.New().Interface()
	if (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(body, message) != nil {
		return wire.Errorf(wire.UnsupportedOperation, "the reply holds a value that protobuf cannot, such as a number beyond a double: use a JSON binding")
	}
	patience := writePatience * time.Duration(1+g.lastSent>>20)
	g.lastSent = proto.Size(message)
	if within(patience, func() error { return g.SendMsg(message) }) != nil {
		return wire.Errorf(wire.Unavailable, "the client stopped reading, and the task goes on: subscribe again")
	}
	return nil
}

// within bounds a read or write, for which gRPC has no deadline. One that is
// given up on ends when the handler returns, which closes the stream.
func within(patience time.Duration, transfer func() error) error {
	done := make(chan error, 1)
	go func() { done <- recovering(transfer) }()
	select {
	case err := <-done:
		return err
	case <-time.After(patience):
		return context.DeadlineExceeded
	}
}
