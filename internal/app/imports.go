package app

import (
	"bulkhead/api"
	"bulkhead/internal/hermes/adopt"
)

func (a *App) importOptions() api.ImportOptions {
	return api.ImportOptions{Importer: &adopt.Importer{DB: a.db, Profiles: a.registry, Vault: a.vault, Gateway: a.gateway, Skills: a.skills, Jobs: a.jobs}}
}
