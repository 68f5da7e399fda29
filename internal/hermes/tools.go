package hermes

import (
	"maps"
	"slices"
	"strings"

	"bulkhead/internal/hermes/adopt"
)

const coreToolsets = "terminal file web memory session_search skills delegation cronjob browser"

// toolsetsOf returns Bulkhead's toolsets for Hermes's, and the names that stand for none.
func toolsetsOf(names []string) (toolsets, unknown []string) {
	toolsets = []string{}
	for _, name := range names {
		own := map[string]string{
			"kanban": "kanban", "search": "web", "safe": "web", "debugging": "terminal file web", "all": coreToolsets, "*": coreToolsets,
			"coding": "terminal file web memory session_search skills delegation browser",
		}[name]
		if strings.HasPrefix(name, "hermes-") {
			own = coreToolsets
		} else if slices.Contains(strings.Fields(coreToolsets), name) {
			own = name
		} else if own == "" && !strings.HasPrefix(name, "mcp-") {
			unknown = append(unknown, name)
		}
		toolsets = append(toolsets, strings.Fields(own)...)
	}
	slices.Sort(toolsets)
	return slices.Compact(toolsets), unknown
}

// platformLists are the toolsets of each way in: the command line, the profile's bots, and others' that route to it.
// A profile that could not be read may have a route from any platform.
func (p *Profile) platformLists() (lists []setting) {
	unknown := slices.ContainsFunc(p.home.Profiles, func(other *Profile) bool { return other.Failure != nil })
	for _, platform := range append([]string{"cli"}, adopt.Platforms()...) {
		reaches := platform == "cli" || p.bots[platform] != nil || slices.Contains(p.routedFrom, platform) || unknown
		if list := p.config.get("platform_toolsets." + platform); reaches && list.isSet() {
			lists = append(lists, list)
		}
	}
	return lists
}

// readToolsets keeps what every list allows, since a profile has one list where Hermes has one for each platform.
func (p *Profile) readToolsets() []string {
	lists := p.platformLists()
	if older := p.config.get("toolsets"); older.isSet() && len(lists) == 0 {
		lists = append(lists, older)
	} else if older.isSet() && !slices.Equal(older.list(), []string{"hermes-cli"}) {
		p.note("%s gives way to platform_toolsets, as in Hermes", older.where())
	}
	toolsets, _ := toolsetsOf([]string{"all"})
	lost := map[string]bool{}
	for i, list := range lists {
		allowed, unknown := toolsetsOf(list.list())
		unknown = slices.DeleteFunc(unknown, func(name string) bool { return name == "no_mcp" || p.config.get("mcp_servers").key(name).isSet() })
		if len(unknown) > 0 {
			p.note("%s: Bulkhead has no toolset %s", list.where(), strings.Join(unknown, ", "))
		}
		for _, name := range allowed {
			lost[name] = true
		}
		if i == 0 {
			toolsets = allowed
		}
		toolsets = slices.DeleteFunc(toolsets, func(name string) bool { return !slices.Contains(allowed, name) })
	}
	if !slices.Contains(toolsets, "memory") && p.config.get("memory.memory_enabled").flag() != false {
		toolsets = append(toolsets, "memory") // without it the notes would be missing from the prompt, which in Hermes they are not
	}
	disabled, _ := toolsetsOf(p.config.get("agent.disabled_toolsets").list())
	for _, name := range slices.Concat(toolsets, disabled) {
		delete(lost, name)
	}
	if len(lost) > 0 {
		p.note("these toolsets are off, since not every platform had them: %s", strings.Join(slices.Sorted(maps.Keys(lost)), ", "))
	}
	return slices.DeleteFunc(toolsets, func(name string) bool { return slices.Contains(disabled, name) })
}

func (p *Profile) readTools() {
	c, toolsets := p.config, p.readToolsets()
	isolated := false
	for _, backend := range []string{c.get("terminal.backend", "terminal.env_type").text(), p.variable("TERMINAL_ENV")} {
		switch backend = strings.ToLower(backend); backend {
		case "", "local":
			continue
		case "docker", "podman", "singularity":
			p.document["sandbox"] = "auto"
			p.note("the terminal ran in %s. Here it runs in Bulkhead's sandbox, with the server's programs and not the image's, and not at all where there is no sandbox", backend)
		default:
			toolsets = slices.DeleteFunc(toolsets, func(name string) bool { return name == "terminal" })
			p.note("the terminal ran elsewhere (%.20s), so its toolset is off. Add terminal to toolsets to run commands in Bulkhead's sandbox on the server", backend)
		}
		isolated = true
	}
	switch mode := c.get("approvals.mode"); {
	case !isOff(mode.peek()):
		mode.oneOf("manual")
	case isolated || len(c.get("approvals.deny").items()) > 0:
		p.note("%s: approvals stay on, since what made it safe to go without was not carried over", mode.where())
	default:
		mode.carry()
		p.document["approvals"] = "never"
	}
	var passed []string
	for _, name := range c.get("terminal.env_passthrough").list() {
		if p.keepVariable(name) && !slices.ContainsFunc(adopt.Platforms(), func(platform string) bool { return name == adopt.TokenName(platform) }) {
			passed = append(passed, name)
		} else {
			p.note("terminal.env_passthrough: %.40s is not passed on, since it is a bot's token or not in .env", name)
		}
	}
	terminal := section{"timeout": c.get("terminal.timeout").duration("s")}
	if seconds, _ := c.get("terminal.timeout").count().(int); seconds > 30*60 {
		terminal["max_timeout"] = terminal["timeout"]
	}
	maps.Copy(p.document, section{
		"toolsets": toolsets, "pass_secrets": passed, "terminal": terminal, "curator": p.readCurator(),
		"max_steps": c.get("agent.max_turns", "max_turns").count(), "approval_timeout": c.get("approvals.timeout").duration("s"),
		"browser": section{"idle_timeout": c.get("browser.inactivity_timeout").duration("s"), "timeout": c.get("browser.command_timeout").duration("s")},
		"delegation": section{
			"max_children": c.get("delegation.max_concurrent_children").count(), "max_depth": c.get("delegation.max_spawn_depth").count(),
			"timeout": c.get("delegation.child_timeout_seconds").duration("s"),
		},
	})
}

func (p *Profile) readCurator() section {
	c := p.config.get("curator")
	if c.get("enabled").flag() == false || isOn(recordOf(p.json("skills/.curator_state")).text("paused")) {
		p.note("the curator was off, so its interval is 100 years; set curator.interval to use it")
		return section{"interval": "36500d", "review": "none"}
	}
	review := "none"
	if c.get("consolidate").flag() == true {
		review = "propose"
	}
	return section{
		"interval": c.get("interval_hours").duration("h"), "min_idle": c.get("min_idle_hours").duration("h"), "review": review,
		"stale_after": c.get("stale_after_days").duration("d"), "archive_after": c.get("archive_after_days").duration("d"),
	}
}
