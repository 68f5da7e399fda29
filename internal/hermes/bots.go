package hermes

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"bulkhead/gateway"
	"bulkhead/internal/hermes/adopt"
	"bulkhead/internal/lazy"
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
	if platform == "slack" && p.Secrets["SLACK_SIGNING_SECRET"] == "" || platform == "slack" && p.Secrets["SLACK_APP_TOKEN"] != "" {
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

var (
	numericUser = lazy.Regexp(`^\d{1,20}$`)
	slackUser   = lazy.Regexp(`^[A-Z0-9_]{1,32}$`)
)

func isUser(platform, id string) bool {
	return numericUser.MatchString(id) || platform == "slack" && slackUser.MatchString(id)
}

// readAudience makes owners of the people who are named, since in Hermes they had every tool. "Anyone" is only ever a member.
func (p *Profile) readAudience(platform string, b blocks) {
	prefix := strings.ToUpper(platform) + "_"
	allowed := slices.Concat(splitList(p.variable(prefix+"ALLOWED_USERS")), b.get("allow_from").list(), splitList(p.variable("GATEWAY_ALLOWED_USERS")))
	if own, all := p.variable(prefix+"ALLOW_ALL_USERS"), p.variable("GATEWAY_ALLOW_ALL_USERS"); isOn(own) || isOn(all) {
		allowed = append(allowed, "*")
	}
	admins := b.get("allow_admin_from").list()
	var owners, members []string
	for i, id := range allowed {
		switch {
		case slices.Contains(allowed[:i], id):
		case id == "*":
			members = append(members, id)
			p.note("the %s bot was open to everyone. Here everyone is a member, with no terminal and none of the owners' files or memory; list owners by id under channels.%[1]s.owners", platform)
		case !isUser(platform, id):
			p.note("left out: entry %d of the %s allow-list, which is not a user's id there; a name can pass to another person", i+1, platform)
		case p.roleOf(platform, id) == profiles.Owner:
			owners = append(owners, id)
		default:
			members = append(members, id)
		}
	}
	for _, id := range admins {
		if slices.Contains(members, "*") && isUser(platform, id) && !slices.Contains(owners, id) {
			owners = append(owners, id)
		}
	}
	if len(owners) > 0 {
		p.note("owners on %s, with every tool as before: %s", platform, strings.Join(owners, ", "))
	}
	p.bots[platform]["owners"], p.bots[platform]["members"] = owners, members
}

// roleOf is for someone whom Hermes let in by their id.
func (p *Profile) roleOf(platform, user string) profiles.Role {
	if admins := p.blocksOf(platform).get("allow_admin_from").list(); len(admins) > 0 && !slices.Contains(admins, user) {
		return profiles.Member
	}
	return profiles.Owner
}

func (p *Profile) readPairings() {
	for _, dir := range []string{"platforms/pairing", "pairing"} {
		for _, entry := range p.list(dir) {
			platform, isList := strings.CutSuffix(entry.Name(), "-approved.json")
			if !isList {
				continue
			}
			file := dir + "/" + entry.Name()
			people := recordOf(p.json(file))
			for _, user := range slices.Sorted(maps.Keys(people)) {
				owners, _ := p.bots[platform]["owners"].([]string)
				members, _ := p.bots[platform]["members"].([]string)
				switch {
				case !slices.Contains(adopt.Platforms(), platform) || !isUser(platform, user):
					p.note("left out: pairings in %s that are not of a Telegram, Discord or Slack user", p.at(file))
				case p.bots[platform] == nil:
					p.note("left out: %s, since the profile has no such bot", p.at(file))
				case !slices.Contains(owners, user) && !slices.Contains(members, user):
					role := p.roleOf(platform, user)
					p.note("%s:%s was paired, and has the role %s", platform, user, role)
					p.Pairings = append(p.Pairings, gateway.ImportedPairing{
						Platform: platform, User: user, Role: role, Name: people.child(user).text("user_name"), ApprovedAt: people.child(user).time("approved_at", time.UTC),
					})
				}
			}
		}
	}
}
