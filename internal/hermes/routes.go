package hermes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"bulkhead/internal/hermes/adopt"
)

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

// readWebhooks gives each route to the profile that answers it.
func (p *Profile) readWebhooks() {
	b := p.blocksOf("webhook")
	subscribed, err := p.readSettings("webhook_subscriptions.json")
	p.leaveOut(err)
	on := cmp.Or(p.variable("WEBHOOK_ENABLED"), b.get("enabled").text())
	configured := b.get("routes")
	for _, routes := range []setting{subscribed, configured} {
		for _, name := range routes.keys() {
			r := routes.key(name)
			if !r.isSet() {
				continue
			}
			target := p
			if other := r.get("profile").text(); other != "" {
				target = p.home.profile(other)
			}
			secret := cmp.Or(r.get("secret").text(), p.variable("WEBHOOK_SECRET"), b.get("secret").text())
			problem := ""
			switch {
			case routes == subscribed && configured.key(name).isSet():
				problem = "config.yaml has a route of the same name"
			case isOff(on) || r.get("enabled").flag() == false:
				problem = "it is turned off"
			case target == nil:
				problem = "its profile was not imported"
			case secret == "" || secret == "INSECURE_NO_AUTH" || strings.Contains(secret, "${"):
				problem = "it has no secret, and Bulkhead takes only signed calls"
			case r.get("filters", "script", "cron_job").isSet() || r.get("deliver_only").flag() == true:
				problem = "without its filters, script, cron_job or deliver_only it would do something else"
			default:
				target.addWebhook(label(name), r, secret, p.blank("the prompt of a webhook", r.get("prompt").text()))
				continue
			}
			r.carry()
			p.note("left out: %s: %s", r.where(), problem)
		}
	}
}

func (p *Profile) addWebhook(name string, r setting, secret, prompt string) {
	events := r.get("events").list()
	hook := section{"signature": "github", "secret": p.secretFor("", secret, "WEBHOOK", name, "SECRET"), "events": events, "prompt": prompt}
	if strings.Contains(strings.ToLower(name), "gitlab") || slices.ContainsFunc(events, func(event string) bool { return strings.HasSuffix(event, " Hook") }) {
		hook["signature"] = "gitlab"
	}
	deliver := r.get("deliver")
	if platform, _ := deliver.oneOf(adopt.Platforms()...).(string); p.bots[platform] != nil {
		hook["deliver"] = place(platform, place(r.get("deliver_extra.chat_id").text(), r.get("deliver_extra.thread_id").text()))
	} else if deliver.isSet() && deliver.oneOf("log") == nil {
		p.note("%s: the profile has no such bot, so replies are only stored", deliver.where())
	}
	p.webhooks[name] = hook
}

// webhookNote is for one that is in the document.
func (p *Profile) webhookNote(name string) string {
	return fmt.Sprintf("the webhook %s is now at /hooks/%s/custom/%[1]s, takes calls signed as %[3]s signs them, and runs with no tools; change its sender's address",
		name, p.Name, recordOf(p.webhooks[name]).text("signature"))
}
