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
)

const (
	// upstreamPatience is for an agent that is being started at the same time.
	upstreamPatience = 30 * time.Second
	upstreamRetry    = 250 * time.Millisecond
	// wholeAgentID is the skill that leaves the choice of a skill to the agent.
	wholeAgentID = "upstream"
)

// upstreamSkills returns the skills on the upstream agent's card. The first is
// the one for a message that names none.
func upstreamSkills(ctx context.Context, config *settings.Config) (skills []*actions.Skill, err error) {
	client, err := remote.NewClient(config.CallbackCAs, config.Limits)
	if err != nil {
		return nil, err
	}
	agent := &remote.A2A{Client: client, URL: config.Upstream}
	card, err := awaitCard(ctx, agent)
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

func modes(own, defaults []string) []string {
	if len(own) > 0 {
		return own
	}
	return defaults
}

func awaitCard(ctx context.Context, agent *remote.A2A) (*remote.Card, error) {
	deadline := time.Now().Add(upstreamPatience)
	for first := true; ; first = false {
		card, err := agent.Card(ctx)
		if failure, ok := errors.AsType[*actions.Failure](err); !ok || !failure.Unstarted || time.Now().After(deadline) {
			return card, err
		}
		if first {
			slog.Warn("waiting for the upstream agent", "at_most", upstreamPatience, "error", err)
		}
		select {
		case <-time.After(upstreamRetry):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
