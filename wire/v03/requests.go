package v03

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postrider/postrider/wire"
)

type sendParams struct {
	Message       *message          `json:"message"`
	Configuration sendConfiguration `json:"configuration"`
	Metadata      wire.Metadata     `json:"metadata,omitzero"`
}

type sendConfiguration struct {
	AcceptedOutputModes []string    `json:"acceptedOutputModes,omitempty"`
	PushConfig          *pushConfig `json:"pushNotificationConfig,omitzero"`
	HistoryLength       *wire.Int   `json:"historyLength,omitzero"`
	Blocking            *bool       `json:"blocking,omitzero"`
}

type pushConfig struct {
	ID             string          `json:"id,omitzero"`
	URL            string          `json:"url"`
	Token          string          `json:"token,omitzero"`
	Authentication *authentication `json:"authentication,omitzero"`
}

type authentication struct {
	Schemes     []string `json:"schemes"`
	Credentials string   `json:"credentials,omitzero"`
}

type taskPushConfig struct {
	TaskID string      `json:"taskId"`
	Config *pushConfig `json:"pushNotificationConfig"`
}

type pushConfigParams struct {
	TaskID   string `json:"id"`
	ConfigID string `json:"pushNotificationConfigId"`
}

type taskPage struct {
	Tasks         []task `json:"tasks"`
	NextPageToken string `json:"nextPageToken"`
	PageSize      int    `json:"pageSize"`
	TotalSize     int    `json:"totalSize"`
}

func fromPushConfig(c *wire.PushConfig) *pushConfig {
	if c == nil {
		return nil
	}
	out := &pushConfig{ID: c.ID, URL: c.URL, Token: c.Token}
	if auth := c.Authentication; auth != nil {
		out.Authentication = &authentication{Schemes: []string{auth.Scheme}, Credentials: auth.Credentials}
	}
	return out
}

func fromTaskPushConfig(c wire.PushConfig) taskPushConfig {
	return taskPushConfig{TaskID: c.TaskID, Config: fromPushConfig(&c)}
}

// A callback has one Authorization header, so the first scheme is the one used.
func (c *pushConfig) wire() *wire.PushConfig {
	if c == nil {
		return nil
	}
	out := &wire.PushConfig{ID: c.ID, URL: c.URL, Token: c.Token, V03: true}
	if auth := c.Authentication; auth != nil {
		out.Authentication = &wire.Authentication{Credentials: auth.Credentials}
		if len(auth.Schemes) > 0 {
			out.Authentication.Scheme = auth.Schemes[0]
		}
	}
	return out
}

// EncodeSend returns the params of message/send and message/stream.
func EncodeSend(req *wire.SendRequest) ([]byte, error) {
	config := req.Configuration
	return wire.Encode(sendParams{Message: fromMessage(req.Message), Metadata: req.Metadata, Configuration: sendConfiguration{
		AcceptedOutputModes: config.AcceptedOutputModes, PushConfig: fromPushConfig(config.PushConfig),
		HistoryLength: config.HistoryLength, Blocking: new(!config.ReturnImmediately),
	}})
}

// DecodeParams reads a 0.3 method's params into request, which points to the
// input of the matching operation. Push configs come out marked V03, and a send
// blocks unless it says otherwise.
func DecodeParams(data []byte, request any) error {
	switch req := request.(type) {
	case *wire.SendRequest:
		return decodeSend(data, req)
	case *wire.PushConfig:
		return decodePushConfig(data, req)
	case *wire.PushConfigRequest:
		var params pushConfigParams
		err := wire.Decode(data, &params)
		*req = wire.PushConfigRequest{TaskID: params.TaskID, ID: params.ConfigID}
		return err
	case *wire.ListPushConfigsRequest:
		var params pushConfigParams
		err := wire.Decode(data, &params)
		*req = wire.ListPushConfigsRequest{TaskID: params.TaskID, PageSize: wire.MaxPageSize}
		return err
	case *wire.ListTasksRequest:
		err := wire.Decode(data, req)
		req.Status = states.current(string(req.Status))
		return err
	default:
		return wire.Decode(data, request)
	}
}

func decodeSend(data []byte, req *wire.SendRequest) error {
	var params sendParams
	err := wire.Decode(data, &params)
	config := params.Configuration
	*req = wire.SendRequest{Message: params.Message.wire(), Metadata: params.Metadata, Configuration: wire.SendConfiguration{
		AcceptedOutputModes: config.AcceptedOutputModes, PushConfig: config.PushConfig.wire(),
		HistoryLength: config.HistoryLength, ReturnImmediately: config.Blocking != nil && !*config.Blocking,
	}}
	return err
}

func decodePushConfig(data []byte, config *wire.PushConfig) error {
	var params taskPushConfig
	if err := wire.Decode(data, &params); err != nil {
		return err
	}
	if params.Config == nil {
		return wire.Invalid("pushNotificationConfig", "is required")
	}
	*config = *params.Config.wire()
	config.TaskID = params.TaskID
	return nil
}

// EncodeResult returns an operation's output as a 0.3 method's result. Raw JSON
// is taken to be an encoded event, and an empty struct becomes null.
func EncodeResult(output any) ([]byte, error) {
	switch out := output.(type) {
	case jsontext.Value:
		return ConvertEvent(out, true)
	case *wire.Task:
		return EncodeTask(out)
	case *wire.TaskPage:
		return wire.Encode(taskPage{
			Tasks: each(out.Tasks, fromTask), NextPageToken: out.NextPageToken, PageSize: out.PageSize, TotalSize: out.TotalSize,
		})
	case *wire.PushConfig:
		return wire.Encode(fromTaskPushConfig(*out))
	case *wire.PushConfigPage:
		return wire.Encode(each(out.Configs, fromTaskPushConfig))
	case struct{}:
		return []byte("null"), nil
	default:
		return wire.Encode(output)
	}
}
