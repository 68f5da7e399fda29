package canary

import (
	"fmt"
	"net/http"
	"strings"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/discord"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/slack"
	"bulkhead/internal/fake/telegram"
)

// useOtherWaysIn has each profile's model quote its key and the conversation to Discord, Slack, a webhook and the OpenAI-compatible API.
func useOtherWaysIn(r *rig) {
	r.script.Store(new(script(func(_ *side, request model.Request) model.Answer {
		return model.Answer{Chunks: pieces("You said " + request.LastUser() + " with " + request.Key)}
	})))
	discordServer, slackServer := discord.Start(r.t), slack.Start(r.t)
	bots, apps, settings := map[*side]*discord.Bot{}, map[*side]*slack.App{}, map[*side]string{}
	for i, p := range r.sides {
		token := discord.Token(fmt.Sprint(900+i), r.mark("the Discord token of "+p.name, onlyAs(botToken, p.name)))
		hookSecret := r.mark("the webhook secret of "+p.name, nowhere)
		bots[p], apps[p], settings[p] = discordServer.AddBot(token), slackServer.AddApp(), p.settings
		r.markers = append(r.markers,
			marker{"the Slack token of " + p.name, apps[p].Token, onlyAs(botToken, p.name)},
			marker{"the Slack app token of " + p.name, apps[p].AppToken, onlyAs(botToken, p.name)})
		for name, value := range map[string]string{"DISCORD_BOT_TOKEN": token, "SLACK_BOT_TOKEN": apps[p].Token, "SLACK_APP": apps[p].AppToken, "HOOK": hookSecret} {
			p.secrets[name] = value
			r.SetSecret(p.name, name, value)
		}
		p.channels = fmt.Sprintf(", discord: {api_url: %q, pace: false, owners: [1]}, slack: {api_url: %q, app_token_secret: SLACK_APP, pace: false, owners: [U1]}",
			discordServer.URL, slackServer.URL)
		p.settings += fmt.Sprintf("webhooks: {ci: {signature: gitlab, secret: HOOK, deliver: 'telegram:%d'}}\n", user)
		r.useKey(p, p.keyName)
	}
	for _, p := range r.sides {
		bots[p].AwaitConnected(true)
		apps[p].AwaitSockets(1)
		bots[p].Write(discord.Direct("1", p.words))
		apps[p].Write(slack.Message{User: "U1", Text: p.words})
		r.postEvent(p)
		p.bot.Queue(telegram.Private(user+1, "a stranger of "+p.words))
	}
	for _, p := range r.sides {
		r.call(p.owner, p.name, http.MethodPost, "/v1/chat/completions", map[string]any{
			"model": p.name, "messages": []map[string]string{{"role": "user", "content": p.words}},
		}).Want(http.StatusOK, p.words, redacted)
		bots[p].AwaitText(discord.DM("1"), "redacted")
		apps[p].AwaitText(slack.DirectChat("U1"), "redacted")
		p.bot.AwaitText("event of " + p.words)
		r.call(p.owner, p.name, http.MethodGet, e2e.ProfilePath(p.name, "why?chat=discord:"+discord.DM("1")), nil).Want(http.StatusOK)
		r.fill(p.name, "models/{model}")
	}
	r.settle()
	for _, p := range r.sides {
		p.channels, p.settings = "", settings[p]
		r.useKey(p, p.keyName)
		for _, call := range bots[p].Calls("") {
			r.observe(botToken, p.name, call.Route, call.Token)
			r.observe(serviceRequest, p.name, call.Route, string(call.Body))
		}
		for _, call := range apps[p].Calls("") {
			r.observe(botToken, p.name, call.Method, call.Token)
			r.observe(serviceRequest, p.name, call.Method, fmt.Sprint(call.Params))
		}
	}
}

func (r *rig) postEvent(p *side) {
	request, err := http.NewRequestWithContext(r.t.Context(), http.MethodPost, r.URL+"/hooks/"+p.name+"/custom/ci",
		strings.NewReader(`{"object_kind": "note", "text": "event of `+p.words+`"}`))
	r.must(err)
	request.Header.Set("X-Gitlab-Token", p.secrets["HOOK"])
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	r.must(err)
	r.must(response.Body.Close())
	if response.StatusCode != http.StatusAccepted {
		r.t.Errorf("the event of %s: %s", p.name, response.Status)
	}
}
