package settings

import (
	"errors"
	"fmt"
	"math"

	"github.com/dustin/go-humanize"

	"github.com/postrider/postrider/wire"
)

const (
	maxIDSize      Size = 1 << 10   // Ids are indexed, and Postgres bounds an index entry.
	maxRequestSize Size = 512 << 20 // An event is one value, and Postgres bounds those at 1 GiB.
	maxJSONDepth        = 10_000    // The JSON decoder's own bound.
)

// Limits bounds what callers and actions may send and keep.
type Limits struct {
	MaxRequestSize     Size `name:"max-request-size" default:"16MiB" help:"Largest request or event."`
	MaxJSONDepth       int  `name:"max-json-depth" default:"128" help:"Deepest nesting of JSON."`
	MaxIDSize          Size `name:"max-id-size" default:"256B" help:"Longest id; at most 1KiB."`
	MaxURLSize         Size `name:"max-url-size" default:"2KiB" help:"Longest callback URL."`
	MaxCredentialSize  Size `name:"max-credential-size" default:"8KiB" help:"Longest push token or credential."`
	MaxPushConfigs     int  `name:"max-push-configs" default:"16" help:"Most push configs per task."`
	MaxTaskEvents      int  `name:"max-task-events" default:"100000" help:"Most events per task."`
	MaxTaskSize        Size `name:"max-task-size" default:"256MiB" help:"Largest sum of a task's events."`
	MaxUnfinishedTasks int  `name:"max-unfinished-tasks" default:"100000" help:"Most unfinished tasks per principal."`
}

func (l *Limits) resolve(config *Config) error {
	config.Limits = wire.Limits{
		RequestBytes:    int(l.MaxRequestSize),
		Depth:           l.MaxJSONDepth,
		IDBytes:         int(l.MaxIDSize),
		URLBytes:        int(l.MaxURLSize),
		CredentialBytes: int(l.MaxCredentialSize),
		ConfigsPerTask:  l.MaxPushConfigs,
		EventsPerTask:   l.MaxTaskEvents,
		TaskBytes:       int(l.MaxTaskSize),
		UnfinishedTasks: l.MaxUnfinishedTasks,
	}
	return errors.Join(
		between("--max-request-size", l.MaxRequestSize, 1, maxRequestSize),
		between("--max-json-depth", l.MaxJSONDepth, 1, maxJSONDepth),
		between("--max-id-size", l.MaxIDSize, uuidSize, maxIDSize),
		atLeast("--max-url-size", l.MaxURLSize, 1),
		atLeast("--max-credential-size", l.MaxCredentialSize, 1),
		atLeast("--max-push-configs", l.MaxPushConfigs, 1),
		atLeast("--max-task-events", l.MaxTaskEvents, 1),
		atLeast("--max-task-size", l.MaxTaskSize, 1),
		atLeast("--max-unfinished-tasks", l.MaxUnfinishedTasks, 1),
	)
}

// Callers must be able to send back the ids that we make.
const uuidSize Size = 36

// Size is a number of bytes, written as 4096, 2KiB or 16MiB.
type Size int

// UnmarshalText reads a size. KB and MB are powers of ten, KiB and MiB of two.
func (s *Size) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	if err != nil || size > math.MaxInt {
		return fmt.Errorf("%q is not a size; give one such as 4096, 2KiB or 16MiB", text)
	}
	*s = Size(size)
	return nil
}

// String gives the exact size, in the form that UnmarshalText reads.
func (s Size) String() string { return fmt.Sprintf("%dB", int(s)) }
