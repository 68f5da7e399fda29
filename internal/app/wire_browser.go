package app

import (
	"bulkhead/internal/tools/browser"
	"bulkhead/watchers"
)

// wireBrowser starts the janitor at once: a turn that is taken up again may open a browser before the resumers run.
func (a *App) wireBrowser() (err error) {
	browsers := browser.New(browser.Options{DB: a.db, Secrets: a.vault.Reader, Clients: a.clients, Sandbox: a.sandbox, Folders: a.folders})
	if a.janitor, err = watchers.StartJanitor(a.ctx, a.registry, browsers, a.log); err != nil {
		return err
	}
	a.agent.Tools = append(a.agent.Tools, browsers.Tools(a.janitor)...)
	a.resumers = append(a.resumers, a.janitor.Reap)
	a.onStop(a.janitor.Stop) // after the turns have drained, and before the profiles close
	return nil
}
