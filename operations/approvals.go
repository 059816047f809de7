package operations

import (
	"context"

	"github.com/postrider/postrider/identity"
	"github.com/postrider/postrider/tasks"
)

var approver = identity.Caller{Principal: identity.Operator, Scopes: []string{identity.ScopeApprove}}

// Approvals lists the messages that wait for a decision, oldest first.
func (o *Operator) Approvals(ctx context.Context, page Page) (List[tasks.Approval], error) {
	found, err := o.log.Approvals(ctx, approver, page.asked().Size, page.Token)
	if err != nil {
		return List[tasks.Approval]{}, err
	}
	masked, err := maskJSON(found.Approvals)
	return List[tasks.Approval]{masked, found.NextPageToken}, err
}

// Decide approves or denies the approval with this id, as identity.Operator.
func (o *Operator) Decide(ctx context.Context, id string, approve bool, reason string) (*tasks.Decision, error) {
	if err := checkText(reason); err != nil {
		return nil, err
	}
	return o.log.Decide(ctx, approver, id, approve, reason)
}
