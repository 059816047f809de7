package wire

import "time"

// SendRequest is the input of SendMessage and SendStreamingMessage.
type SendRequest struct {
	Message       *Message          `json:"message"`
	Configuration SendConfiguration `json:"configuration,omitzero"`
	Metadata      Metadata          `json:"metadata,omitzero"`
}

// SendConfiguration says how a send is to be answered.
type SendConfiguration struct {
	AcceptedOutputModes []string    `json:"acceptedOutputModes,omitempty"`
	PushConfig          *PushConfig `json:"taskPushNotificationConfig,omitzero"`
	HistoryLength       *Int        `json:"historyLength,omitzero"`
	ReturnImmediately   bool        `json:"returnImmediately,omitzero"`
}

// TaskRequest is the input of GetTask, CancelTask and SubscribeToTask.
type TaskRequest struct {
	ID            string `json:"id"`
	HistoryLength *Int   `json:"historyLength,omitzero"`
}

// ListTasksRequest is the input of ListTasks.
type ListTasksRequest struct {
	ContextID            string    `json:"contextId,omitzero"`
	Status               State     `json:"status,omitzero"`
	PageSize             *Int      `json:"pageSize,omitzero"`
	PageToken            string    `json:"pageToken,omitzero"`
	HistoryLength        *Int      `json:"historyLength,omitzero"`
	StatusTimestampAfter time.Time `json:"statusTimestampAfter,omitzero"`
	IncludeArtifacts     bool      `json:"includeArtifacts,omitzero"`
}

// TaskPage is the output of ListTasks.
type TaskPage struct {
	Tasks         []*Task `json:"tasks"`
	NextPageToken string  `json:"nextPageToken"`
	PageSize      int     `json:"pageSize"`
	TotalSize     int     `json:"totalSize"`
}

// PushConfig names a webhook for one task's events.
type PushConfig struct {
	ID             string          `json:"id,omitzero"`
	TaskID         string          `json:"taskId,omitzero"`
	URL            string          `json:"url"`
	Token          string          `json:"token,omitzero"`
	Authentication *Authentication `json:"authentication,omitzero"`
	// V03 marks a config made through A2A 0.3, whose callbacks have that shape.
	V03 bool `json:"-"`
}

// Authentication becomes a callback's Authorization header.
type Authentication struct {
	Scheme      string `json:"scheme"`
	Credentials string `json:"credentials,omitzero"`
}

// PushConfigRequest is the input of getting or deleting a push config.
type PushConfigRequest struct {
	TaskID string `json:"taskId"`
	ID     string `json:"id"`
}

// ListPushConfigsRequest is the input of listing a task's push configs.
type ListPushConfigsRequest struct {
	TaskID    string `json:"taskId"`
	PageSize  Int    `json:"pageSize,omitzero"`
	PageToken string `json:"pageToken,omitzero"`
}

// PushConfigPage is the output of listing a task's push configs.
type PushConfigPage struct {
	Configs       []PushConfig `json:"configs"`
	NextPageToken string       `json:"nextPageToken"`
}
