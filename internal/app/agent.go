package app

import (
	"bulkhead/internal/agent"
	"bulkhead/internal/approvals"
	"bulkhead/internal/egress"
	"bulkhead/internal/install"
	"bulkhead/internal/memory"
	"bulkhead/internal/sandbox"
	"bulkhead/internal/skills"
	"bulkhead/internal/tools"
	"bulkhead/internal/tools/mcp"
	"bulkhead/internal/tools/recall"
	"bulkhead/internal/usage"
	"bulkhead/internal/workspace"
)

// agentParts are the agent and what its tools stand on.
type agentParts struct {
	search    *recall.Search
	agent     *agent.Agent
	clients   *egress.Clients
	folders   *workspace.Folders
	sandbox   *sandbox.Launcher
	skills    *skills.Library
	installer *install.Installer
	mcp       *mcp.Servers
	approvals *approvals.Desk
	usage     *usage.Ledger
}

func (a *App) wireAgent() error {
	a.agent = agent.New(agent.Options{
		DB: a.db, Secrets: a.vault.Reader, Clients: a.clients, Providers: provider, Metrics: a.metrics, Audit: a.audit, Log: a.log,
		Tools: []tools.Tool{memory.New(a.db)},
	})
	for _, wire := range []func() error{a.wireFiles, a.wireSandbox, a.wireSkills, a.wireInstalls, a.wireTerminal, a.wireWeb, a.wireSearch, a.wireMCP} {
		if err := wire(); err != nil {
			return err
		}
	}
	a.approvals = approvals.NewDesk(a.db, a.node, a.audit, a.metrics)
	a.usage = usage.New(usage.Options{DB: a.db, Audit: a.audit, Metrics: a.metrics, Log: a.log})
	a.agent.Sources, a.agent.Approvals, a.agent.Usage, a.agent.Folders = []tools.Source{a.mcp}, a.approvals, a.usage, a.folders
	return nil
}
