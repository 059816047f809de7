package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/go-json-experiment/json"

	"github.com/postrider/postrider"
)

// errand is script with all that an executor may add. It notes each call in
// the file journal, as "TASK WHAT", and takes orders from the explicit input:
//
//	check: refuse, later or panic   what its check does
//	then: detach, fail or retry     what follows the steps; attempt 2 does not retry
//	then: describe                  report the run, as the artifact "run"
type errand struct {
	script
	journal string
}

type orders struct {
	Check string `json:"check"`
	Then  string `json:"then"`
}

func ordersOf(ctx context.Context) (o orders) {
	_ = json.Unmarshal(postrider.RunOf(ctx).Input, &o) // other input holds no orders
	return o
}

func (errand) Check(ctx context.Context, message *a2a.Message) error {
	switch run := postrider.RunOf(ctx); ordersOf(ctx).Check {
	case "refuse":
		return fmt.Errorf("%s will not %s for %s%s", run.Skill, message.Parts[0].Text(), run.Principal, message.ContextID)
	case "later":
		if run.Attempt < 2 {
			return postrider.Retry("the ledger is away")
		}
	case "panic":
		panic("dial db.internal")
	}
	return nil
}

func (e errand) Execute(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		e.note(call, "execute")
		for event, err := range e.script.Execute(ctx, call) {
			if !yield(event, err) {
				return
			}
		}
		switch run := postrider.RunOf(ctx); ordersOf(ctx).Then {
		case "detach":
			url, token, err := postrider.Reporting(ctx)
			if yield(artifact(call, "reporting", a2a.NewDataPart([]string{url, token})), err) {
				yield(nil, postrider.ErrDetached)
			}
		case "fail":
			yield(nil, errors.Join(errors.New("dial db.internal"), postrider.Fail("out of paper")))
		case "retry":
			if run.Attempt < 2 {
				yield(nil, postrider.Retry("the printer is busy"))
			}
		case "describe":
			yield(artifact(call, "run", a2a.NewDataPart(run)), nil)
		}
	}
}

func (e errand) Cancel(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	e.note(call, "cancel")
	return e.script.Cancel(ctx, call)
}

// Cleanup notes which of the other two it follows: only Execute has a message.
func (e errand) Cleanup(_ context.Context, call *a2asrv.ExecutorContext, result a2a.SendMessageResult, err error) {
	switch {
	case call.Message == nil:
		e.note(call, "cancel-cleanup")
	case err != nil:
		e.note(call, "error-cleanup")
	case result != nil:
		e.note(call, "result-cleanup")
	}
}

func (e errand) note(call *a2asrv.ExecutorContext, what string) {
	file, err := os.OpenFile(e.journal, os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		panic(err)
	}
	defer file.Close()
	fmt.Fprintln(file, call.TaskID, what)
}
