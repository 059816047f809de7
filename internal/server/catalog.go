package server

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/postrider/postrider/actions"
	"github.com/postrider/postrider/actions/remote"
	"github.com/postrider/postrider/actions/skillfile"
	"github.com/postrider/postrider/callbacks/destination"
	"github.com/postrider/postrider/crypto"
	"github.com/postrider/postrider/internal/settings"
)

// loadCatalog takes the skills from the file, or else from the program's own
// executors, and adds the upstream agent's. With none of these it offers echo.
// A lone worker has callbacks to send, so it does not wait for an agent that is
// down: partial says that the agent's skills are still to be added.
func loadCatalog(ctx context.Context, config *settings.Config, o Options) (catalog *actions.Catalog, partial bool, err error) {
	skills := []*actions.Skill{actions.Health(config.Name)}
	switch {
	case config.SkillsFile != "":
		listed, err := skillsFromFile(config, o)
		if err != nil {
			return nil, false, err
		}
		skills = append(skills, listed...)
	case len(o.Executors) > 0:
		for _, name := range slices.Sorted(maps.Keys(o.Executors)) {
			skills = append(skills, &actions.Skill{
				ID: name, Name: name, Description: name, Tags: []string{name}, Action: actions.Executor{Agent: o.Executors[name]},
				Timeout: actions.DefaultTimeout, WaitTimeout: actions.DefaultWaitTimeout,
			})
		}
	case config.Upstream == "":
		skills = append(skills, actions.Echo())
	}
	defaultSkill := config.DefaultSkill
	if config.Upstream != "" {
		patience := upstreamPatience
		if o.Roles == Worker {
			patience = 0
		}
		offered, err := upstreamSkills(ctx, config, patience)
		switch partial = o.Roles == Worker && isDown(err); {
		case partial:
			slog.Warn("the upstream agent is down; this worker leaves its tasks until it is up", "error", err)
		case err != nil:
			return nil, false, err
		default:
			defaultSkill = cmp.Or(defaultSkill, offered[0].ID)
		}
		for _, skill := range offered {
			if !slices.ContainsFunc(skills, func(own *actions.Skill) bool { return own.ID == skill.ID }) {
				skills = append(skills, skill)
			}
		}
	}
	if partial || o.Roles == Worker && config.SkillsFile != "" {
		defaultSkill = "" // it may be one that is left to other workers
	}
	catalog, err = actions.NewCatalog(defaultSkill, skills...)
	if err == nil {
		catalog.BaseURL = config.PublicBaseURL
	}
	return catalog, partial, err
}

func skillsFromFile(config *settings.Config, o Options) (skills []*actions.Skill, err error) {
	entries, err := skillfile.Parse(config.SkillsFile, config.SkillsText)
	if err != nil {
		return nil, err
	}
	client, err := remote.NewClient(config.CallbackCAs, config.Limits)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		switch agent := o.Executors[entry.Go]; {
		case entry.HTTP != nil && config.Signer == nil:
			return nil, fmt.Errorf("%s: line %d: http: requests to a service are signed, and there is no seed; give --callback-signing-seed-file", config.SkillsFile, entry.Line)
		case entry.HTTP != nil && o.Roles&Worker != 0:
			if entry.Skill.Action, err = httpAction(config, client, entry); err != nil {
				return nil, err
			}
		case entry.A2A != nil && o.Roles&Worker != 0:
			header, err := entry.A2A.Header(settings.ReadText)
			if err != nil {
				return nil, err
			}
			entry.Skill.Action = &remote.A2A{Client: client, URL: entry.A2A.URL, Header: header}
		case agent != nil:
			entry.Skill.Action = actions.Executor{Agent: agent}
		case entry.Go == actions.EchoID:
			entry.Skill.Action = actions.Echo().Action
		case o.Roles == API:
		case o.Roles == Worker && len(o.Executors) == 0:
			slog.Warn("this worker has no executors, and leaves a skill to one that has", "skill", entry.Skill.ID)
			continue
		default:
			return nil, fmt.Errorf("%s: line %d: go: this program registers no executor %q, only %q; correct the name, or register it in your main",
				config.SkillsFile, entry.Line, entry.Go, slices.Sorted(maps.Keys(o.Executors)))
		}
		skills = append(skills, entry.Skill)
	}
	return skills, nil
}

func httpAction(config *settings.Config, client *remote.Client, entry skillfile.Entry) (actions.Action, error) {
	origin, err := destination.Origin(entry.HTTP.URL)
	if err != nil {
		return nil, fmt.Errorf("%s: line %d: url: %w", config.SkillsFile, entry.Line, err)
	}
	header, err := entry.HTTP.Header(settings.ReadText)
	return &remote.HTTP{
		Client: client, URL: entry.HTTP.URL, Header: header,
		Signer: config.Signer, Endpoint: crypto.EndpointID(config.ServiceID, origin),
	}, err
}
