package app

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"bulkhead/api"
	"bulkhead/internal/sandbox"
	"bulkhead/internal/spawn"
	"bulkhead/internal/tools/browser"
	"bulkhead/profiles"
)

// checkPrograms starts each kind of sandbox and of Chromium once, however many profiles use it.
func (d *doctor) checkPrograms(ctx context.Context, names []string) {
	walls, browsers := map[string][]string{}, map[string][]string{}
	for _, info := range d.registry.List() {
		s := info.Settings
		if s == nil || s.Template || len(names) > 0 && !slices.Contains(names, info.Name) {
			continue
		}
		browses := slices.Contains(s.Toolsets, "browser") && cmp.Or(s.Browser.Provider, "local") == "local"
		if browses {
			kind := s.Sandbox + " " + s.Browser.Path
			browsers[kind] = append(browsers[kind], info.Name)
		}
		if browses || startsPrograms(s) {
			walls[s.Sandbox] = append(walls[s.Sandbox], info.Name)
		}
	}
	if len(walls) == 0 {
		walls["auto"] = nil
	}
	for _, setting := range slices.Sorted(maps.Keys(walls)) {
		d.judgeSandbox(d.sandbox.Try(setting), setting, walls[setting])
	}
	d.run(ctx, func(ctx context.Context) { d.checkChromium(ctx, browsers) })
}

func startsPrograms(s *profiles.Settings) bool {
	return slices.Contains(s.Toolsets, "terminal") ||
		slices.ContainsFunc(slices.Collect(maps.Values(s.MCPServers)), func(server profiles.MCPServer) bool { return server.Command != "" })
}

func (d *doctor) judgeSandbox(wall sandbox.Status, setting string, users []string) {
	const useBubblewrap = "install bubblewrap, allow the server's user to make user namespaces, set `sandbox: auto`, and restart the server"
	found := api.Diagnosis{Check: "sandbox", Level: api.Warning, Profiles: users, Fix: useBubblewrap}
	switch wall.Kind {
	case "bubblewrap":
		found.Detail = "bubblewrap starts: a program sees only its own workspace and processes, and reaches the network through its profile's proxy"
	case "landlock":
		found.Detail = "Landlock starts: a program can open only its own workspace, but shares the host's processes and network, and Chromium cannot run"
	case "none":
		found.Detail = "there is no sandbox"
	default:
		found.Detail = "none starts, so the terminal, local MCP servers and Chromium are off"
		if setting != "auto" { // a profile has the terminal by default, and can chat without it
			found.Level = api.Failure
		}
	}
	if wall.Reason == "" {
		found.Level, found.Fix = api.Sound, ""
	} else {
		found.Detail += ": " + wall.Reason
	}
	d.found = append(d.found, found)
}

func (d *doctor) checkChromium(ctx context.Context, users map[string][]string) {
	browsers := browser.New(browser.Options{DB: d.db, Secrets: d.vault.Reader, Clients: d.clients, Sandbox: d.sandbox, Folders: d.folders})
	kinds := slices.Sorted(maps.Keys(users))
	found := make([]api.Diagnosis, len(kinds))
	err := spawn.Each(ctx, "doctor.chromium", len(kinds), func(ctx context.Context, i int) {
		names, version := users[kinds[i]], ""
		own, err := d.registry.Enter(ctx, names[0])
		if err == nil {
			version, err = browsers.Probe(own)
		}
		found[i] = api.Diagnosis{Check: "chromium", Level: api.Sound, Detail: version + " starts", Profiles: names}
		if err != nil {
			cause, fix, _ := strings.Cut(err.Error(), "; the operator can ")
			found[i].Level, found[i].Detail = api.Failure, cause
			found[i].Fix = cmp.Or(fix, "check that browser.path or the PATH leads to a working Chromium; on a busy host, raise --timeout")
		}
	})
	if err == nil { // or else the server is stopping
		d.found = append(d.found, found...)
	}
}
