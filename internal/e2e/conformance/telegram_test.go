package conformance

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"bulkhead/internal/fake/telegram"
)

const telegramForum = -200

// The room is the forum's General topic.
var telegramTopics = []int64{0, 36, 854}

var telegramMethods = map[write]string{post: "sendMessage", edit: "editMessageText"}

type telegramDriver struct {
	server *telegram.Server
	bot    *telegram.Bot
	token  string
}

func startTelegram(t *testing.T, botID int) driver {
	d := &telegramDriver{server: telegram.Start(t), token: fmt.Sprintf("%d:the-token-of-the-bot", botID)}
	d.bot = d.server.AddBot(d.token)
	d.bot.AddChat(telegramForum, telegramTopics...)
	d.bot.AddChat(int64(owner))
	return d
}

func (d *telegramDriver) settings() string { return fmt.Sprintf("api_url: %q", d.server.URL) }

func (d *telegramDriver) secrets() map[string]string {
	return map[string]string{"TELEGRAM_BOT_TOKEN": d.token}
}

func (*telegramDriver) follow(string) {}

func (*telegramDriver) userID(p person) string { return fmt.Sprint(p) }

func (*telegramDriver) chatID(in place) string { return fmt.Sprint(telegramChat(in)) }

func telegramChat(in place) int64 {
	if in.isDirect() {
		return int64(in.Direct)
	}
	return telegramForum
}

func (d *telegramDriver) write(l letter) receipt {
	if l.mentions() {
		l.text = d.bot.Mention() + " " + l.text
	}
	return d.command(l)
}

func (d *telegramDriver) command(l letter) receipt {
	m := telegram.Message{Chat: telegramChat(l.in), Thread: telegramTopics[l.in.Thread], From: int64(l.from), FromBot: l.from == otherBot, Text: l.text}
	m.ReplyTo, _ = strconv.ParseInt(l.quotes, 10, 64)
	if f := l.file; f != nil && f.Voice {
		m = m.With(telegram.Voice([]byte(f.Data)))
	} else if f != nil {
		m = m.With(telegram.File{Name: f.Name, Type: f.Type, Data: []byte(f.Data)})
	}
	return d.receipt(d.bot.Queue(m))
}

func (d *telegramDriver) receipt(u telegram.Update) receipt {
	return receipt{id: fmt.Sprint(u.MessageID), again: func() { d.bot.OfferAgain(u) }}
}

func (d *telegramDriver) awaitTaken() { d.bot.AwaitConfirmed() }

func (*telegramDriver) owed() []string { return nil }

func (d *telegramDriver) messages() (all []shown) {
	for _, chat := range []int64{telegramForum, int64(owner), int64(member), int64(guest), int64(stranger)} {
		all = append(all, mapped(d.bot.Messages(chat), d.show)...)
	}
	return all
}

func (d *telegramDriver) show(m telegram.Sent) shown {
	s := shown{
		ID: fmt.Sprint(m.ID), In: place{Direct: person(max(m.Chat, 0)), Thread: slices.Index(telegramTopics, m.Thread)},
		Text: m.Text, ReplyTo: fmt.Sprint(m.ReplyTo), Buttons: len(m.Buttons),
		Code:  slices.ContainsFunc(m.Entities, func(e telegram.Entity) bool { return e.Tag == "pre" }),
		press: func(by person, label string) receipt { return d.receipt(d.bot.Press(m, int64(by), label)) },
	}
	if m.File != nil {
		s.File = file{Name: m.File.Name, Data: string(m.File.Data)}
	}
	return s
}

func (d *telegramDriver) failNext(kind write, mishaps ...mishap) {
	d.bot.FailNext(telegramMethods[kind], mapped(mishaps, func(m mishap) *telegram.Fault {
		switch {
		case m.limit > 0:
			return telegram.TooManyRequests(int(m.limit.Seconds()))
		case m.down:
			return telegram.BadGateway()
		case m.stall:
			return telegram.BlockUntil(never())
		}
		return &telegram.Fault{Hang: m.hang, Drop: m.drop}
	})...)
}

func (d *telegramDriver) attempts(kind write) []time.Time {
	return mapped(d.bot.Calls(telegramMethods[kind]), func(c telegram.Call) time.Time { return c.At })
}

func (d *telegramDriver) revoke() string {
	d.server.Revoke(d.token)
	d.token += "-anew"
	d.server.AddBot(d.token)
	return d.token
}
