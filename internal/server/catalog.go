package server

import (
	"maps"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/postrider/postrider/actions"
	"github.com/postrider/postrider/internal/settings"
)

func loadCatalog(config *settings.Config, executors map[string]a2asrv.AgentExecutor) (*actions.Catalog, error) {
	skills := []*actions.Skill{actions.Health(config.Name)}
	if len(executors) == 0 {
		skills = append(skills, actions.Echo())
	}
	for _, name := range slices.Sorted(maps.Keys(executors)) {
		skills = append(skills, &actions.Skill{
			ID: name, Name: name, Description: name, Tags: []string{name}, Action: actions.Executor{Agent: executors[name]},
			Timeout: actions.DefaultTimeout, WaitTimeout: actions.DefaultWaitTimeout,
		})
	}
	return actions.NewCatalog(config.DefaultSkill, skills...)
}
