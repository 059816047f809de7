package postrider_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/postrider/postrider"
)

// renderer hands each scene to a render farm, which reports when it is done.
type renderer struct{ a2asrv.AgentExecutorFunc }

func (renderer) Check(_ context.Context, message *a2a.Message) error {
	if !strings.HasSuffix(message.Parts[0].Text(), ".blend") {
		return errors.New("name a .blend file")
	}
	return nil
}

func render(ctx context.Context, _ *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		url, token, err := postrider.Reporting(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		if !enqueue(postrider.RunOf(ctx).Input, url, token) {
			yield(nil, postrider.Retry("the render farm is full"))
			return
		}
		yield(nil, postrider.ErrDetached)
	}
}

type job struct{ scene, reportURL, reportToken string }

var farm = make(chan job, 100)

func enqueue(scene []byte, url, token string) bool {
	select {
	case farm <- job{string(scene), url, token}:
		return true
	default:
		return false
	}
}

// This is the whole main of a server whose executor checks messages, and detaches.
func Example() {
	postrider.Serve(postrider.Executors{"render": renderer{render}})
}

// A check is a plain method, so it is tested without a server.
func ExampleChecker() {
	var checker postrider.Checker = renderer{render}
	for _, text := range []string{"teapot.blend", "teapot.png"} {
		fmt.Println(checker.Check(context.Background(), a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(text))))
	}
	// Output:
	// <nil>
	// name a .blend file
}
