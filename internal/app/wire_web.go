package app

import (
	"bulkhead/internal/tools/recall"
	"bulkhead/internal/tools/web"
)

func (a *App) wireWeb() error {
	a.agent.Tools = append(a.agent.Tools, web.NewFetch(a.clients, a.folders), web.NewSearch(a.clients, a.vault.Reader))
	return nil
}

func (a *App) wireSearch() error {
	a.search = recall.New(a.db)
	a.agent.Tools = append(a.agent.Tools, a.search)
	return nil
}
