package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/postrider/postrider/actions"
	"github.com/postrider/postrider/actions/remote"
	"github.com/postrider/postrider/internal/settings"
	"github.com/postrider/postrider/jobs"
)

const (
	// upstreamPatience is for an agent that is being started at the same time.
	upstreamPatience = 30 * time.Second
	upstreamRetry    = 250 * time.Millisecond
	// wholeAgentID is the skill that leaves the choice of a skill to the agent.
	wholeAgentID = "upstream"
)

// upstreamSkills returns the skills on the upstream agent's card. The first is
// the one for a message that names none. It waits up to patience for an agent that is down.
func upstreamSkills(ctx context.Context, config *settings.Config, patience time.Duration) (skills []*actions.Skill, err error) {
	client, err := remote.NewClient(config.CallbackCAs, config.Limits)
	if err != nil {
		return nil, err
	}
	agent := &remote.A2A{Client: client, URL: config.Upstream}
	card, err := awaitCard(ctx, agent, patience)
	if err != nil {
		return nil, fmt.Errorf("--upstream: %w; start the agent, and give its base URL or the URL of its card", err)
	}
	for _, s := range card.Skills {
		if s.ID != "" && s.ID != actions.HealthID {
			skills = append(skills, &actions.Skill{
				ID: s.ID, Name: s.Name, Description: s.Description, Tags: s.Tags, Examples: s.Examples,
				InputModes: modes(s.InputModes, card.DefaultInputModes), OutputModes: modes(s.OutputModes, card.DefaultOutputModes),
			})
		}
	}
	if len(skills) != 1 {
		skills = slices.Insert(skills, 0, &actions.Skill{ID: wholeAgentID, Name: card.Name, Description: card.Description})
	}
	for _, skill := range skills {
		skill.Action, skill.Timeout, skill.WaitTimeout = agent, actions.DefaultTimeout, actions.DefaultWaitTimeout
	}
	return skills, nil
}

// isDown reports whether waiting may mend a failure to read the card.
func isDown(err error) bool {
	failure, ok := errors.AsType[*actions.Failure](err)
	return ok && failure.Unstarted
}

// adoptUpstream adds the skills of an agent that was down at the start, once it
// is back. It returns early only if ctx ends.
func (w *workerRole) adoptUpstream(ctx context.Context) {
	adopting, adopted := context.WithCancel(ctx)
	defer adopted()
	jobs.Every(adopting, jobs.SweepPeriod, "the upstream agent's skills", func(ctx context.Context) error {
		skills, err := upstreamSkills(ctx, w.config, 0)
		if isDown(err) {
			return nil
		} else if err != nil {
			return err
		}
		own := w.catalog.IDs()
		if err := w.catalog.Add(slices.DeleteFunc(skills, func(s *actions.Skill) bool { return slices.Contains(own, s.ID) })...); err != nil {
			return err
		}
		// A River client's kinds of job are fixed at its start. Sweeps bridge the gap.
		if err := w.river.Stop(ctx); err != nil {
			return err
		}
		if err := w.startRiver(ctx); err != nil {
			return err
		}
		slog.Info("the upstream agent is up, and this worker now runs its skills")
		adopted()
		return nil
	})
}

func modes(own, defaults []string) []string {
	if len(own) > 0 {
		return own
	}
	return defaults
}

func awaitCard(ctx context.Context, agent *remote.A2A, patience time.Duration) (*remote.Card, error) {
	deadline := time.Now().Add(patience)
	for first := true; ; first = false {
		card, err := agent.Card(ctx)
		if !isDown(err) || !time.Now().Before(deadline) {
			return card, err
		}
		if first {
			slog.Warn("waiting for the upstream agent", "at_most", patience, "error", err)
		}
		select {
		case <-time.After(upstreamRetry):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
