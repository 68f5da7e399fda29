package hermes

import (
	"cmp"
	"strings"

	"bulkhead/internal/hermes/adopt"
	"bulkhead/profiles"
)

// blocks are the places that hold a platform's settings, the strongest first.
type blocks []setting

func (p *Profile) blocksOf(platform string) blocks {
	found := blocks{p.config.get(platform), p.config.get("gateway." + platform), p.config.get("platforms." + platform), p.config.get("gateway.platforms." + platform)}
	return append(found, p.oldGateway.get("platforms."+platform))
}

func (b blocks) get(key string) setting {
	for _, block := range b {
		if found := block.get(key, "extra."+key); found.isSet() {
			return found
		}
	}
	return setting{}
}

// gatewaySetting is one that can be at the top level or under gateway.
func (p *Profile) gatewaySetting(path string) setting {
	return cmp.Or(p.config.get(path, "gateway."+path), p.oldGateway.get(path))
}

func (p *Profile) readBots() {
	var err error
	p.oldGateway, err = p.readSettings("gateway.json")
	p.leaveOut(err)
	p.gatewaySetting("multiplex_profiles").carry() // every profile is served
	if perUser := p.gatewaySetting("group_sessions_per_user"); isOn(perUser.peek()) {
		perUser.carry()
	}
	if perUser := p.gatewaySetting("thread_sessions_per_user"); isOff(perUser.peek()) {
		perUser.carry()
	}
	for _, platform := range adopt.Platforms() {
		b, name := p.blocksOf(platform), adopt.TokenName(platform)
		if inline := b.get("token").text(); p.Secrets[name] == "" && inline != "" && !strings.Contains(inline, "${") {
			p.setSecret(name, inline)
		}
		if enabled := b.get("enabled").flag(); enabled == false && p.Secrets[name] != "" {
			p.note("left out: the %s bot, which is turned off; its token is stored", platform)
		} else if enabled == true || p.Secrets[name] != "" {
			p.readBot(platform, b)
		}
	}
	p.readPairings()
}

func (p *Profile) readBot(platform string, b blocks) {
	prefix := strings.ToUpper(platform) + "_"
	home, thread := b.get("home_channel.chat_id").text(), b.get("home_channel.thread_id").text()
	b.get("home_channel.platform").carry()
	if set := p.variable(prefix + "HOME_CHANNEL"); set != "" {
		home, thread = set, p.variable(prefix+"HOME_CHANNEL_THREAD_ID")
	}
	bot := section{
		"token_secret": profiles.HeldToken, "home_chat": place(home, thread), "require_mention": b.get("require_mention").flag(),
		"busy":      p.config.get("display.busy_input_mode").oneOf("queue", "interrupt", "steer"),
		"streaming": p.gatewaySetting("streaming.enabled").flag(),
		"strangers": cmp.Or(b.get("unauthorized_dm_behavior"), p.gatewaySetting("unauthorized_dm_behavior")).oneOf("pair", "ignore"),
	}
	if value, known := truth(p.variable(prefix + "REQUIRE_MENTION")); known {
		bot["require_mention"] = value
	}
	if progress := p.config.get("display.tool_progress").text(); progress != "" {
		bot["tool_progress"] = !isOff(progress)
	}
	if url, safe := p.public(b.get("base_url")); safe && platform == "telegram" {
		bot["api_url"] = strings.TrimSuffix(strings.TrimRight(url, "/"), "/bot")
	} else if url != "" {
		p.note("left out: %s; set channels.%s.api_url", b.get("base_url").where(), platform)
	}
	if platform == "slack" && (p.Secrets["SLACK_SIGNING_SECRET"] == "" || p.Secrets["SLACK_APP_TOKEN"] != "") {
		bot["app_token_secret"] = "SLACK_APP_TOKEN"
	}
	for _, limit := range []string{"allowed_channels", "allowed_chats", "ignored_channels"} {
		if p.env[prefix+strings.ToUpper(limit)].value != "" || len(b.get(limit).leftOver()) > 0 {
			p.note("the %s bot has no %s here: it answers the people on its lists wherever it is a member", platform, limit)
		}
	}
	p.bots[platform] = bot
	p.readAudience(platform, b)
}

func place(chat, thread string) string {
	if chat == "" || thread == "" {
		return chat
	}
	return chat + ":" + thread
}
