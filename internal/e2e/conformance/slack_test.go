package conformance

import (
	"cmp"
	"fmt"
	"html"
	"slices"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/fake/slack"
)

const slackRoom = "C1"

var slackMethods = map[write]string{post: "chat.postMessage", edit: "chat.update"}

// slackDriver counts as the room the thread that each message there begins.
type slackDriver struct {
	app      *slack.App
	apiURL   string
	bySocket bool
	threads  []string
}

func startSlack(bySocket bool) func(*testing.T, int) driver {
	return func(t *testing.T, _ int) driver {
		server := slack.Start(t)
		d := &slackDriver{app: server.AddApp(), apiURL: server.URL, bySocket: bySocket, threads: []string{""}}
		for range 2 {
			d.threads = append(d.threads, d.app.Compose(slack.Message{User: d.userID(owner), Channel: slackRoom}).TS)
		}
		return d
	}
}

func (d *slackDriver) settings() string {
	if d.bySocket {
		return fmt.Sprintf("api_url: %q, app_token_secret: SLACK_SECOND", d.apiURL)
	}
	return fmt.Sprintf("api_url: %q, signing_secret: SLACK_SECOND", d.apiURL)
}

func (d *slackDriver) secrets() map[string]string {
	if d.bySocket {
		return map[string]string{"SLACK_BOT_TOKEN": d.app.Token, "SLACK_SECOND": d.app.AppToken}
	}
	return map[string]string{"SLACK_BOT_TOKEN": d.app.Token, "SLACK_SECOND": d.app.SigningSecret}
}

func (d *slackDriver) follow(hookURL string) {
	if !d.bySocket {
		d.app.HookTo(hookURL)
	}
}

func (*slackDriver) userID(p person) string {
	if p == otherBot {
		return fmt.Sprint("UBOT", p)
	}
	return fmt.Sprint("U", p)
}

func (d *slackDriver) chatID(in place) string {
	if in.isDirect() {
		return slack.DirectChat(d.userID(in.Direct))
	}
	return slackRoom
}

func (d *slackDriver) write(l letter) receipt {
	m := slack.Message{User: d.userID(l.from), Channel: d.chatID(l.in), Thread: cmp.Or(l.quotes, d.threads[l.in.Thread]), Mention: l.mentions(),
		Text: strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(l.text)}
	if f := l.file; f != nil {
		m.Files = []slack.File{{Name: f.Name, Type: f.Type, Data: []byte(f.Data), Voice: f.Voice}}
	}
	return d.receipt(d.app.Write(m))
}

func (d *slackDriver) command(l letter) receipt {
	if l.in.Thread != 0 { // Slack has no slash commands there
		return d.write(l)
	}
	return d.receipt(d.app.Command(d.userID(l.from), d.chatID(l.in), "/bulkhead "+l.text[1:]))
}

func (d *slackDriver) receipt(p slack.Posted) receipt {
	return receipt{id: p.TS, again: func() { d.app.Redeliver(p) }}
}

func (d *slackDriver) awaitTaken() { d.app.AwaitAcknowledged() }

func (*slackDriver) owed() []string { return nil }

func (d *slackDriver) messages() []shown {
	return mapped(d.app.Messages(""), func(m slack.Sent) shown {
		s := shown{
			ID: m.TS, In: place{Thread: max(0, slices.Index(d.threads, m.Thread))},
			Text: html.UnescapeString(m.Text), Code: hasClosedFence(m.Text), Buttons: len(m.Buttons),
			press: func(by person, label string) receipt { return d.receipt(d.app.Press(d.userID(by), m, label)) },
		}
		_, _ = fmt.Sscanf(m.Channel, slack.DirectChat("U%d"), &s.In.Direct) // else it is in the room
		for _, f := range m.Files {
			s.File = file{Name: f.Name, Data: string(f.Data)}
		}
		return s
	})
}

func (d *slackDriver) failNext(kind write, mishaps ...mishap) {
	d.app.FailNext(slackMethods[kind], mapped(mishaps, func(m mishap) *slack.Fault {
		switch {
		case m.limit > 0:
			return slack.TooManyRequests(int(m.limit.Seconds()))
		case m.down:
			return slack.BadGateway()
		case m.stall:
			return slack.BlockUntil(never())
		}
		return &slack.Fault{Hang: m.hang, Drop: m.drop}
	})...)
}

func (d *slackDriver) attempts(kind write) []time.Time {
	return mapped(d.app.Calls(slackMethods[kind]), func(c slack.Call) time.Time { return c.At })
}

func (d *slackDriver) revoke() string {
	d.app.Revoke(d.app.Token)
	return d.app.NewToken()
}
