package operations

import (
	"context"
	"strings"

	"github.com/google/uuid"

	"github.com/postrider/postrider/callbacks"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/wire"
)

// ConfigOf returns a task's push config with this id or, with no id, its only one.
func (o *Operator) ConfigOf(ctx context.Context, task uuid.UUID, id string) (*Delivery, error) {
	configs, err := o.configs.Deliveries(ctx, task)
	if err != nil {
		return nil, err
	}
	for _, config := range configs {
		if config.ConfigID == id || id == "" && len(configs) == 1 {
			return new(newDelivery(config)), nil
		}
	}
	ids := strings.Join(postgres.Column(configs, func(d callbacks.Delivery) string { return d.ConfigID }), ", ")
	switch {
	case len(configs) == 0:
		return nil, wire.Errorf(wire.NotFound, "the task has no push config")
	case id == "":
		return nil, wire.Invalid("config", "must be given, since the task has several: %s", ids)
	}
	return nil, wire.Errorf(wire.NotFound, "the task has no push config with this id, only %s", ids)
}
