package hermes

import "strings"

// readRoutes keeps a route to a profile that is missing, or its messages would go to the bot's own.
func (p *Profile) readRoutes() {
	for _, r := range p.gatewaySetting("profile_routes").items() {
		if !r.isSet() {
			continue
		}
		platform, target, holder := strings.ToLower(r.get("platform").text()), strings.ToLower(r.get("profile").text()), p
		if name := r.get("bot_profile").text(); name != "" {
			holder = p.home.profile(name)
		}
		r.get("name").carry()
		route := section{"profile": p.home.newName(target), "guild": r.get("guild_id").text(), "chat": r.get("chat_id").text(), "thread": r.get("thread_id").text(), "user": r.get("user_id").text()}
		switch {
		case r.get("enabled").flag() == false:
			p.note("left out: %s: it is turned off", r.where())
		case holder == nil || holder.bots[platform] == nil:
			p.note("left out: %s: there is no imported bot for it", r.where())
		default:
			if answering := p.home.profile(target); answering != nil {
				answering.routedFrom = append(answering.routedFrom, platform)
			} else {
				p.note("%s: its profile was not imported, so its messages are refused until it is", r.where())
			}
			routes, _ := holder.bots[platform]["routes"].([]any)
			holder.bots[platform]["routes"] = append(routes, route)
		}
	}
}
