package wire

// Limits bound what one request, event, task or principal may use.
type Limits struct {
	// RequestBytes also bounds one event.
	RequestBytes    int
	Depth           int
	IDBytes         int
	URLBytes        int
	CredentialBytes int
	ConfigsPerTask  int
	EventsPerTask   int
	TaskBytes       int
	UnfinishedTasks int
}

// Page sizes of every list.
const (
	DefaultPageSize = 50
	MaxPageSize     = 100
)
