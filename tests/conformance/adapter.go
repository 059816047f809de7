package main

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/google/uuid"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
)

// adapter stands between the suite and the server. The suite sends no
// credential, so the adapter adds one. It also gives different messages one id,
// which the server would take for repeats, so the adapter makes each id unique.
// Replies pass unchanged, but for the gRPC address on the card.
type adapter struct{ authorization string }

// messageID matches up to the end of a non-empty id. Editing the bytes lets the
// suite's malformed bodies reach the server as they are.
var messageID = regexp.MustCompile(`"message(?:Id|_id)"\s*:\s*"[^"\\]+`)

func uniqueSuffix() string { return "-" + uuid.NewString() }

func (a adapter) startHTTP() error {
	socket, err := net.Listen("tcp", adapterHTTP)
	if err != nil {
		return err
	}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: serverHTTP})
	proxy.ModifyResponse = redirectGRPC
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		body = messageID.ReplaceAll(body, []byte("${0}"+uniqueSuffix()))
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		r.Header.Set("Authorization", a.authorization)
		proxy.ServeHTTP(w, r)
	})}
	go func() { _ = server.Serve(socket) }() // ends with the process
	return nil
}

// redirectGRPC points the card at the adapter. That breaks its signature, which
// the suite does not verify.
func redirectGRPC(reply *http.Response) error {
	if !strings.HasSuffix(reply.Request.URL.Path, "/agent-card.json") {
		return nil
	}
	card, err := io.ReadAll(reply.Body)
	err = errors.Join(err, reply.Body.Close())
	card = bytes.ReplaceAll(card, []byte(serverGRPC), []byte(adapterGRPC))
	reply.Body = io.NopCloser(bytes.NewReader(card))
	reply.Header.Set("Content-Length", strconv.Itoa(len(card)))
	return err
}

func (a adapter) startGRPC() error {
	socket, err := net.Listen("tcp", adapterGRPC)
	if err != nil {
		return err
	}
	upstream, err := grpc.NewClient(serverGRPC, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, in grpc.ServerStream) error { return a.relay(in, upstream) }))
	go func() { _ = server.Serve(socket) }() // ends with the process
	return nil
}

// relay forwards one call. An Empty carries any message, as unknown fields.
func (a adapter) relay(in grpc.ServerStream, upstream *grpc.ClientConn) error {
	method, _ := grpc.MethodFromServerStream(in)
	var request proto.Message = new(emptypb.Empty)
	send := new(a2apb.SendMessageRequest)
	if method == a2apb.A2AService_SendMessage_FullMethodName || method == a2apb.A2AService_SendStreamingMessage_FullMethodName {
		request = send
	}
	if err := in.RecvMsg(request); err != nil {
		return err
	}
	if send.GetMessage().GetMessageId() != "" {
		send.Message.MessageId += uniqueSuffix()
	}

	header, _ := metadata.FromIncomingContext(in.Context())
	header.Set("authorization", a.authorization)
	out, err := upstream.NewStream(metadata.NewOutgoingContext(in.Context(), header), &grpc.StreamDesc{ServerStreams: true}, method)
	if err == nil {
		err = out.SendMsg(request)
	}
	for err == nil {
		reply := new(emptypb.Empty)
		if err = out.RecvMsg(reply); err == nil {
			err = in.SendMsg(reply)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
