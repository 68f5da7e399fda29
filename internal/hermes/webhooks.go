package hermes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"bulkhead/internal/hermes/adopt"
)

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
			case target.webhooks[label(name)] != nil:
				problem = nameTaken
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
