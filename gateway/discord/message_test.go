package discord

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"reflect"
	"testing"

	"bulkhead/internal/channel"
	fake "bulkhead/internal/fake/discord"
	"bulkhead/profiles"
)

func TestMessageReadsAsAPersonSeesIt(t *testing.T) {
	var places cache[place]
	places.put("5", place{Name: "general", Guild: "7"})
	places.put("6", place{Name: "of-another-server", Guild: "8"})
	for fields, want := range map[string]*channel.Inbound{
		`"content":"<@100> hi"`:                {Text: "hi", Addressed: true},
		`"content":"ask <@!100> or <@&9> now"`: {Text: "ask or now", Addressed: true},
		`"content":"<@1000> <@&8> a<b <@100"`:  {Text: "<@1000> <@&8> a<b <@100"},
		`"content":"<@100> /Model x"`:          {Text: "/Model x", Command: "model", Addressed: true},
		`"content":"/new"`:                     {Text: "/new", Command: "new"},
		`"content":"/etc/hosts"`:               {Text: "/etc/hosts"},
		`"sticker_items":[{"id":"1"}]`:         {Unsupported: "sticker"},
		`"content":"x","webhook_id":"4"`:       {Text: "x", FromBot: true},
		`"content":"<@3> in <#5>, <#6>","mentions":[{"id":"3","username":"bo","global_name":"Bo"}]`: {Text: "@Bo in #general, <#6>"},
		`"type":19,"referenced_message":{"id":"4","content":"q","author":{"id":"100","username":"me"}}`: {
			Addressed: true, RepliesTo: "4", Quote: channel.Quote{Author: "me", Text: "q"}},
		`"type":19,"referenced_message":{"id":"4","content":"q","author":{"id":"3","username":"bo"}}`: {Quote: channel.Quote{Author: "bo", Text: "q"}},
		`"message_snapshots":[{"message":{"content":"news"}}]`:                                        {Text: "(forwarded)", Quote: channel.Quote{Author: "a forwarded message", Text: "news"}},
		`"type":7`:              nil,
		`"author":{"id":"100"}`: nil,
	} {
		var m message
		must(t, json.Unmarshal([]byte(`{"id":"1","channel_id":"5","guild_id":"7","author":{"id":"2","username":"ann"},`+fields+`}`), &m))
		got, offered := m.inbound(identity{User: "100", Roles: []string{"9"}}, &places)
		equal(t, fields+" is offered", offered, want != nil)
		if want != nil {
			want.ID, want.From, want.Guild, want.InGroup, want.User, want.UserName = "1", channel.Address{Chat: "5", ReplyTo: "1"}, "7", true, "2", "ann"
			if !reflect.DeepEqual(got, *want) {
				t.Errorf("%s:\n got %+v\nwant %+v", fields, got, *want)
			}
		}
	}
}

func TestThreadIsNeverTakenForAChannel(t *testing.T) {
	r := newRig(t)
	r.FailNext(fake.GetChannel, fake.BadGateway())
	r.receive(r.open())
	r.Deliver(fake.Event{Name: "THREAD_CREATE", Body: fake.Object{"id": "502", "type": 12, "parent_id": room}}, fake.Event{Name: "NEW_KIND"})
	for i, thread := range []string{"501", "501", "502", ""} {
		r.Write(fake.InThread(room, thread, ann, "hi"))
		from := r.awaitOffered(i + 1)[i].From
		equal(t, "the address", from.Chat+":"+from.Thread, room+":"+thread)
	}
	equal(t, "lookups: a failed one, the thread and the channel", len(r.Calls(fake.GetChannel)), 3)
}

// noChannels answers every lookup as Discord does for a channel that is gone.
type noChannels struct{}

func (noChannels) RoundTrip(r *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusNotFound, Body: http.NoBody, Request: r}, nil
}

func FuzzFrame(f *testing.F) {
	f.Add(`{"op":0,"s":2,"t":"MESSAGE_CREATE","d":{"id":"1","channel_id":"2","guild_id":"3","author":{"id":"4"},"content":"<@100> <#2> /a","attachments":[{}]}}`)
	f.Add(`{"op":0,"s":2,"t":"GUILD_CREATE","d":{"roles":[{"id":"1","tags":{"bot_id":"100"}}],"threads":[{"id":"2","type":11}]}}`)
	f.Add(`{"op":0,"s":2,"t":"INTERACTION_CREATE","d":{"id":"1","type":2,"token":"t","channel_id":"2","user":{"id":"3"},"data":{"name":"a"}}}`)
	f.Add(`{"op":0,"s":1,"t":"READY","d":{"session_id":7}}`)
	f.Fuzz(func(t *testing.T, data string) {
		inbox := &rig{}
		b := &bot{id: unnamedBot, settings: &profiles.Discord{APIURL: "http://127.0.0.1"}, link: channel.Link{
			HTTP: &http.Client{Transport: noChannels{}}, Log: slog.New(slog.DiscardHandler),
			Secret: func(context.Context, string) (string, error) { return "token", nil },
		}}
		s := &socket{receiver: &receiver{bot: b, inbox: inbox}}
		s.keeper.state.Session.Me.User = "100"
		var event frame
		b.decode(t.Context(), []byte(data), &event)
		must(t, s.handle(t.Context(), event)) // an error would hold up every later event
		for _, in := range inbox.offered {
			if in.ID == "" || in.User == "" || in.From.Chat == "" {
				t.Fatalf("incomplete: %+v", in)
			}
		}
	})
}
