package api

import (
	"net/http"

	"github.com/postrider/postrider/callbacks"
	"github.com/postrider/postrider/callbacks/destination"
	"github.com/postrider/postrider/crypto"
	"github.com/postrider/postrider/tasks"
	"github.com/postrider/postrider/wire"
)

const deliveriesPath = "/api/v1/tasks/{taskId}/deliveries"

func deliveryRoutes() []Route {
	const get, post = http.MethodGet, http.MethodPost
	return []Route{
		{Method: get, Path: "/api/v1/me", handle: (*Server).me},
		{Method: get, Path: "/api/v1/deliveries", Scope: read, handle: withConfigs(troubledDeliveries)},
		{Method: get, Path: "/api/v1/dead-letters", Scope: read, handle: withConfigs(deadLetters)},
		{Method: post, Path: "/api/v1/endpoints/{id}/resume", Scope: write, handle: withConfigs(resumeEndpoint)},
		{Method: post, Path: "/api/v1/ping", Scope: write, handle: withConfigs(ping)},
		{Method: get, Path: deliveriesPath, Scope: read, handle: withTask(read, taskDeliveries)},
		{Method: get, Path: deliveriesPath + "/{id}", Scope: read, handle: withDelivery(read, showDelivery)},
		{Method: get, Path: deliveriesPath + "/{id}/attempts", Scope: read, handle: withDelivery(read, attempts)},
		{Method: post, Path: deliveriesPath + "/{id}/replay", Scope: write, handle: withDelivery(write, replay)},
		{Method: post, Path: deliveriesPath + "/{id}/resume", Scope: write, handle: withDelivery(write, resume)},
		{Method: post, Path: deliveriesPath + "/{id}/credentials", Scope: write, handle: withDelivery(write, replaceSecrets)},
	}
}

type handler = func(*Server, *exchange) error

func withConfigs(answer func(*exchange, *callbacks.Configs) (any, error)) handler {
	return func(s *Server, x *exchange) error {
		configs := s.options.Tasks.Configs()
		if configs == nil {
			return tasks.ErrNoPush
		}
		reply, err := answer(x, configs)
		if err != nil {
			return err
		}
		return x.reply(http.StatusOK, reply)
	}
}

// withTask is the only way from a path to a task, and finds only the caller's.
func withTask(scope string, answer func(*exchange, *callbacks.Configs, *tasks.Head) (any, error)) handler {
	return func(s *Server, x *exchange) error {
		return withConfigs(func(x *exchange, configs *callbacks.Configs) (any, error) {
			head, err := s.options.Tasks.Find(x.Request().Context(), x.caller, scope, "task_id", x.param("taskId"))
			if err != nil {
				return nil, err
			}
			return answer(x, configs, head)
		})(s, x)
	}
}

func withDelivery(scope string, answer func(*exchange, *callbacks.Configs, *callbacks.Delivery) (any, error)) handler {
	return withTask(scope, func(x *exchange, configs *callbacks.Configs, head *tasks.Head) (any, error) {
		delivery, err := configs.Delivery(x.Request().Context(), head.Key, x.param("id"))
		if err != nil {
			return nil, err
		}
		return answer(x, configs, delivery)
	})
}

func (s *Server) me(x *exchange) error {
	var query struct {
		URL string `json:"url"`
	}
	if err := x.bindQuery(&query); err != nil {
		return err
	}
	reply := struct {
		Principal string   `json:"principal"`
		Scopes    []string `json:"scopes"`
		Endpoint  string   `json:"endpoint_id,omitzero"`
	}{Principal: x.caller.Principal, Scopes: x.caller.Scopes}
	if query.URL != "" {
		origin, err := destination.Origin(query.URL)
		if err != nil {
			return wire.Invalid("url", "is refused: %v", err)
		}
		reply.Endpoint = crypto.EndpointID(x.caller.Principal, origin)
	}
	return x.reply(http.StatusOK, reply)
}

func listPage(name string, items any, next string) map[string]any {
	return map[string]any{name: items, "next_page_token": next}
}

func troubledDeliveries(x *exchange, configs *callbacks.Configs) (any, error) {
	var query struct {
		callbacks.Page
		Endpoint string `json:"endpoint_id"`
		State    string `json:"state"`
	}
	if err := x.bindQuery(&query); err != nil {
		return nil, err
	}
	found, next, err := configs.Troubled(x.Request().Context(), x.caller.Principal, query.Endpoint, query.State, query.Page)
	return listPage("deliveries", found, next), err
}

func deadLetters(x *exchange, configs *callbacks.Configs) (any, error) {
	var page callbacks.Page
	if err := x.bindQuery(&page); err != nil {
		return nil, err
	}
	found, next, err := configs.DeadLetters(x.Request().Context(), x.caller.Principal, page)
	return listPage("dead_letters", found, next), err
}

func resumeEndpoint(x *exchange, configs *callbacks.Configs) (any, error) {
	resumed, err := configs.ResumeEndpoint(x.Request().Context(), x.caller.Principal, x.param("id"))
	return map[string]int{"resumed": resumed}, err
}

func ping(x *exchange, configs *callbacks.Configs) (any, error) {
	var config wire.PushConfig
	if err := x.bind(&config); err != nil {
		return nil, err
	}
	return configs.Ping(x.Request().Context(), x.caller.Principal, &config)
}

func taskDeliveries(x *exchange, configs *callbacks.Configs, head *tasks.Head) (any, error) {
	found, err := configs.Deliveries(x.Request().Context(), head.Key)
	return listPage("deliveries", found, ""), err
}

func showDelivery(_ *exchange, _ *callbacks.Configs, d *callbacks.Delivery) (any, error) {
	return d, nil
}

func attempts(x *exchange, configs *callbacks.Configs, d *callbacks.Delivery) (any, error) {
	var page callbacks.Page
	if err := x.bindQuery(&page); err != nil {
		return nil, err
	}
	found, next, err := configs.Attempts(x.Request().Context(), d.Task, d.ConfigID, page)
	return listPage("attempts", found, next), err
}

func replay(x *exchange, configs *callbacks.Configs, d *callbacks.Delivery) (any, error) {
	body := struct {
		From wire.Int `json:"from"`
	}{From: 1}
	if err := x.bind(&body); err != nil {
		return nil, err
	}
	return configs.Replay(x.Request().Context(), d, int(body.From))
}

func resume(x *exchange, configs *callbacks.Configs, d *callbacks.Delivery) (any, error) {
	return configs.Resume(x.Request().Context(), d)
}

func replaceSecrets(x *exchange, configs *callbacks.Configs, d *callbacks.Delivery) (any, error) {
	var given callbacks.NewSecrets
	if err := x.bind(&given); err != nil {
		return nil, err
	}
	return configs.ReplaceSecrets(x.Request().Context(), d, given)
}
