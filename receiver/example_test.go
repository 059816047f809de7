package receiver_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/postrider/postrider/receiver"
)

func Example() {
	// This stands in for a Postrider server, which publishes its keys.
	signer, _ := standardwebhooks.NewWebhookAsymmetricSigner("whsk_" + strings.Repeat("A", 43) + "=")
	postrider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"keys":[%q]}`, signer.PublicKey())
	}))
	defer postrider.Close()

	handler, err := receiver.New(receiver.Options{
		Server:    postrider.URL,
		Principal: "service:billing",
		URL:       "https://hooks.example.com/a2a",
	}, func(_ context.Context, event receiver.Event) error {
		if status := event.Status(); status != nil {
			fmt.Println("event", event.Number, "of", event.TaskID(), "is", status.State)
		}
		return nil // An error has the event sent again.
	})
	if err != nil {
		panic(err)
	}

	// One callback arrives twice, as it may after a worker has died.
	const id = "5f2c_4"
	const body = `{"statusUpdate":{"taskId":"invoice-7","status":{"state":"TASK_STATE_COMPLETED"}}}`
	for range 2 {
		now := time.Now()
		signature, _ := signer.Sign(handler.EndpointID(), id, now, []byte(body))
		request := httptest.NewRequest(http.MethodPost, "/a2a", strings.NewReader(body))
		request.Header.Set("webhook-id", id)
		request.Header.Set("webhook-timestamp", strconv.FormatInt(now.Unix(), 10))
		request.Header.Set("webhook-signature", signature)
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, request)
		fmt.Println(answer.Code)
	}
	// Output:
	// event 4 of invoice-7 is TASK_STATE_COMPLETED
	// 204
	// 204
}
