package app

import (
	"bulkhead/curator"
	"bulkhead/watchers"
)

func (a *App) wireCurator() {
	a.curator = curator.New(curator.Options{DB: a.db, Host: a.gateway.Host(), Skills: a.skills, Audit: a.audit, Metrics: a.metrics, Log: a.log})
	housekeeping := watchers.NewHousekeeping(a.ctx, a.registry, a.curator, a.log)
	a.skills.Curate(housekeeping.Wake, a.jobs, a.boards)
	a.agent.Answered = a.curator.Answered
	a.commands = append(a.commands, a.curator.Command())
	a.resumers = append(a.resumers, housekeeping.Resume)
	a.reconcilers = append(a.reconcilers, housekeeping.Reconcile)
}
