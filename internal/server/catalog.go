package server

import (
	"github.com/postrider/postrider/actions"
	"github.com/postrider/postrider/internal/settings"
)

func loadCatalog(config *settings.Config) (*actions.Catalog, error) {
	return actions.NewCatalog(config.DefaultSkill, actions.Health(config.Name), actions.Echo())
}
