package tasks

import (
	"context"
	"encoding/base64"
	"strings"

	"github.com/postrider/postrider/identity"
	"github.com/postrider/postrider/wire"
)

// ErrNoPush is the answer about push configs while the keys for them are not set.
var ErrNoPush = wire.Errorf(wire.PushNotSupported, "push notifications are not supported: this server has no signing seed or no encryption key")

// configTokenMark tells a page token of push configs from other base64.
const configTokenMark = "after:"

func (s *Service) findForPush(ctx context.Context, caller identity.Caller, scope, taskID string) (*Head, error) {
	if s.configs == nil {
		return nil, ErrNoPush
	}
	return s.Find(ctx, caller, scope, "taskId", taskID)
}

// CreatePushConfig is CreateTaskPushNotificationConfig.
func (s *Service) CreatePushConfig(ctx context.Context, caller identity.Caller, config *wire.PushConfig) (*wire.PushConfig, error) {
	head, err := s.findForPush(ctx, caller, identity.ScopeWrite, config.TaskID)
	if err != nil {
		return nil, err
	}
	registration, err := s.configs.Prepare("", caller.Principal, head.Key, config)
	if err != nil {
		return nil, err
	}
	created := registration.Public()
	created.TaskID = head.ID
	return &created, s.configs.Create(ctx, s.log.db, registration)
}

// GetPushConfig is GetTaskPushNotificationConfig.
func (s *Service) GetPushConfig(ctx context.Context, caller identity.Caller, req *wire.PushConfigRequest) (*wire.PushConfig, error) {
	head, err := s.findForPush(ctx, caller, identity.ScopeRead, req.TaskID)
	if err == nil {
		err = s.limits.CheckID("id", req.ID)
	}
	if err != nil {
		return nil, err
	}
	config, err := s.configs.Get(ctx, caller.Principal, head.Key, req.ID)
	if err != nil {
		return nil, err
	}
	if config == nil {
		return nil, wire.Errorf(wire.TaskNotFound, "task not found: it has no push config with this id")
	}
	config.TaskID = head.ID
	return config, nil
}

// ListPushConfigs is ListTaskPushNotificationConfigs, in the order of their ids.
func (s *Service) ListPushConfigs(ctx context.Context, caller identity.Caller, req *wire.ListPushConfigsRequest) (*wire.PushConfigPage, error) {
	head, err := s.findForPush(ctx, caller, identity.ScopeRead, req.TaskID)
	if err != nil {
		return nil, err
	}
	size := wire.DefaultPageSize
	if req.PageSize != 0 {
		if size, err = wire.PageSize(&req.PageSize); err != nil {
			return nil, err
		}
	}
	token, err := base64.RawURLEncoding.DecodeString(req.PageToken)
	after, marked := strings.CutPrefix(string(token), configTokenMark)
	if req.PageToken != "" && (err != nil || !marked || s.limits.CheckID("", after) != nil) {
		return nil, errPageToken
	}

	configs, err := s.configs.List(ctx, caller.Principal, head.Key, after, size+1)
	if err != nil {
		return nil, err
	}
	page := &wire.PushConfigPage{Configs: configs[:min(size, len(configs))]}
	for i := range page.Configs {
		page.Configs[i].TaskID = head.ID
	}
	if len(configs) > size {
		page.NextPageToken = base64.RawURLEncoding.EncodeToString([]byte(configTokenMark + configs[size-1].ID))
	}
	return page, nil
}

// DeletePushConfig is DeleteTaskPushNotificationConfig. Deleting again succeeds.
func (s *Service) DeletePushConfig(ctx context.Context, caller identity.Caller, req *wire.PushConfigRequest) error {
	head, err := s.findForPush(ctx, caller, identity.ScopeWrite, req.TaskID)
	if err == nil {
		err = s.limits.CheckID("id", req.ID)
	}
	if err != nil {
		return err
	}
	return s.configs.Delete(ctx, head.Key, req.ID)
}
