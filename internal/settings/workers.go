package settings

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/postrider/postrider/actions/skillfile"
)

// A shorter lease would expire during an ordinary pause of a busy worker.
const minLease = 2 * time.Second

// Workers is how actions are run.
type Workers struct {
	Actions        string        `name:"actions" placeholder:"FILE" help:"The skills file. Give the same one to every api and worker."`
	Upstream       string        `name:"upstream" placeholder:"URL" help:"An A2A agent whose skills to serve: its base URL, its card or its endpoint. Give the same one to every api and worker."`
	DefaultSkill   string        `name:"default-skill" placeholder:"ID" help:"The skill for a message that names none."`
	RunConcurrency int           `name:"run-concurrency" default:"4096" help:"Most actions running per worker."`
	DrainTimeout   time.Duration `name:"drain-timeout" placeholder:"DURATION" help:"How long SIGTERM waits for runs that cannot be handed over; the longest skill timeout if 0 or not given."`
	Lease          time.Duration `name:"lease" default:"10s" help:"How long a worker may be silent before others take over what it holds."`
	Retention      time.Duration `name:"retention" default:"720h" help:"How long a finished task is kept, and its messageId recognised. It stays longer while a live push config is owed its events."`
	RoomRetention  time.Duration `name:"room-retention" placeholder:"DURATION" help:"How long a room is kept after its last message; for good if 0 or not given."`
}

func (w *Workers) resolve(config *Config) (err error) {
	if config.SkillsFile = w.Actions; w.Actions != "" {
		config.SkillsText, err = readWhole("--actions", w.Actions)
	}
	if config.Upstream = strings.TrimSpace(w.Upstream); config.Upstream != "" {
		if fault := skillfile.CheckURL(config.Upstream); fault != nil {
			err = errors.Join(err, fmt.Errorf("--upstream: %w", fault))
		}
	}
	config.DefaultSkill, config.RunConcurrency = w.DefaultSkill, w.RunConcurrency
	config.DrainTimeout, config.Lease, config.Retention = w.DrainTimeout, w.Lease, w.Retention
	config.RoomRetention = w.RoomRetention
	return errors.Join(
		err,
		atLeast("--run-concurrency", w.RunConcurrency, 1),
		atLeast("--drain-timeout", w.DrainTimeout, 0),
		atLeast("--lease", w.Lease, minLease),
		atLeast("--retention", w.Retention, time.Second),
		atLeast("--room-retention", w.RoomRetention, 0),
	)
}
