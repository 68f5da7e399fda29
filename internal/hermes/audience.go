package hermes

import (
	"maps"
	"slices"
	"strings"
	"time"

	"bulkhead/gateway"
	"bulkhead/internal/hermes/adopt"
	"bulkhead/internal/lazy"
	"bulkhead/profiles"
)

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
