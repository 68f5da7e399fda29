package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/fake/discord"
)

const discordRoom = "500"

var discordThreads = []string{"", "501", "502"}

var discordRoutes = map[write]string{post: discord.CreateMessage, edit: discord.EditMessage}

type discordDriver struct {
	bot   *discord.Bot
	token string
}

func startDiscord(t *testing.T, botID int) driver {
	d := &discordDriver{token: discord.Token(fmt.Sprint(botID), "the-key-of-the-bot")}
	d.bot = discord.Start(t).AddBot(d.token)
	return d
}

func (d *discordDriver) settings() string { return fmt.Sprintf("api_url: %q", d.bot.URL) }

func (d *discordDriver) secrets() map[string]string {
	return map[string]string{"DISCORD_BOT_TOKEN": d.token}
}

func (*discordDriver) follow(string) {}

func (*discordDriver) userID(p person) string { return fmt.Sprint(p) }

func (d *discordDriver) chatID(in place) string {
	if in.isDirect() {
		return discord.DM(d.userID(in.Direct))
	}
	return discordRoom
}

func (d *discordDriver) message(l letter) discord.Message {
	m := discord.Message{Channel: d.chatID(l.in), Thread: discordThreads[l.in.Thread], From: d.userID(l.from), FromBot: l.from == otherBot, Text: l.text, ReplyTo: l.quotes}
	if !l.in.isDirect() {
		m.Guild = discord.Guild
	}
	if f := l.file; f != nil {
		m = m.With(discord.File{Name: f.Name, Data: []byte(f.Data), Voice: f.Voice})
	}
	return m
}

func (d *discordDriver) write(l letter) receipt {
	if l.mentions() {
		l.text = d.bot.Mention() + " " + l.text
	}
	return d.receipt(d.bot.Write(d.message(l)))
}

func (d *discordDriver) command(l letter) receipt { return d.receipt(d.bot.Slash(d.message(l)).Event) }

func (d *discordDriver) receipt(e discord.Event) receipt {
	return receipt{id: e.ID, again: func() { d.bot.Deliver(e) }}
}

// awaitTaken has a command with no name answered, since events are taken in order and never acknowledged.
func (d *discordDriver) awaitTaken() {
	d.bot.AwaitAnswer(d.bot.Slash(discord.InChannel("599", d.userID(owner), "/")))
}

func (d *discordDriver) owed() []string { return d.bot.Thinking() }

func (d *discordDriver) messages() []shown {
	return mapped(d.bot.Messages(""), func(m discord.Sent) shown {
		s := shown{
			ID: m.ID, In: place{Thread: max(0, slices.Index(discordThreads, m.Channel))},
			Text: strings.ReplaceAll(m.Text, `\`, ""), Code: hasClosedFence(m.Text), ReplyTo: m.ReplyTo, Buttons: len(m.Buttons),
			press: func(by person, label string) receipt { return d.receipt(d.bot.Press(m, d.userID(by), label).Event) },
		}
		_, _ = fmt.Sscanf(m.Channel, discord.DM("%d"), &s.In.Direct) // else it is in the room
		if m.File != nil {
			s.File = file{Name: m.File.Name, Data: string(m.File.Data)}
		}
		return s
	})
}

func hasClosedFence(text string) bool {
	fences := strings.Count(text, "```")
	return fences > 0 && fences%2 == 0
}

func (d *discordDriver) failNext(kind write, mishaps ...mishap) {
	faults := mapped(mishaps, func(m mishap) *discord.Fault {
		switch {
		case m.limit > 0:
			return discord.TooManyRequests(m.limit, false)
		case m.down:
			return discord.BadGateway()
		case m.stall:
			return discord.BlockUntil(never())
		}
		return &discord.Fault{Hang: m.hang, Drop: m.drop}
	})
	left := make(chan *discord.Fault, len(faults))
	for _, fault := range faults {
		left <- fault
	}
	close(left)
	d.bot.Intercept(func(c discord.Call) *discord.Fault {
		// An answer to a slash command is both posted and edited by that route.
		if c.Route == discordRoutes[kind] || c.Route == discord.EditOriginal {
			return <-left
		}
		return nil
	})
}

func (d *discordDriver) attempts(kind write) []time.Time {
	return mapped(d.bot.Calls(discordRoutes[kind]), func(c discord.Call) time.Time { return c.At })
}

func (d *discordDriver) revoke() string {
	d.bot.Revoke(d.token)
	d.token += "-anew"
	d.bot.AddBot(d.token)
	return d.token
}
