package telegram

import (
	"encoding/json"
	"reflect"
	"testing"
	"unicode/utf8"

	"bulkhead/internal/channel"
	fake "bulkhead/internal/fake/telegram"
)

func (r *rig) translate(m fake.Message) (channel.Inbound, bool) {
	return r.bot.parseUpdate(r.t.Context(), r.encode(m)).inbound(identity{"100", r.remote.Username})
}

func TestMentionsAndCommands(t *testing.T) {
	r := newRig(t, fake.Start(t))
	type reading struct {
		text, command   string
		addressed, kept bool
	}
	for text, want := range map[string]reading{
		"hello":                       {"hello", "", false, true},
		"@test100_bot, hello":         {"hello", "", true, true},
		"😀😀 @TEST100_bot hello":       {"😀😀 hello", "", true, true},
		"ask @other_bot @test100_bot": {"ask @other_bot", "", true, true},
		"@test100_bot":                {"@test100_bot", "", true, true},
		"@test100_bot2 hi":            {"@test100_bot2 hi", "", false, true},
		"me@test100_bot.example":      {"me@test100_bot.example", "", false, true},
		"/New topic":                  {"/New topic", "new", true, true},
		"/new@Test100_bot\ntopic":     {"/new\ntopic", "new", true, true},
		"@test100_bot /stop":          {"/stop", "stop", true, true},
		"/new@other_bot":              {},
		"/etc/hosts":                  {"/etc/hosts", "", false, true},
		"/notes.txt is gone":          {"/notes.txt is gone", "", false, true},
		"try /new":                    {"try /new", "", false, true},
		"/":                           {"/", "", false, true},
	} {
		for _, fields := range []fake.Object{nil, {"entities": nil}} {
			in, kept := r.translate(fake.Message{Chat: group, From: person, Text: text, Fields: fields})
			if got := (reading{in.Text, in.Command, in.Addressed, kept}); got != want {
				t.Errorf("%q with %v: got %+v, want %+v", text, fields, got, want)
			}
		}
	}
}

func TestInbound(t *testing.T) {
	r := newRig(t, fake.Start(t))
	in, _ := r.translate(fake.Private(person, "hi"))
	if want := (channel.Inbound{ID: "1:10001", From: channel.Address{Chat: "1001"}, User: "1001", UserName: "User1001", Text: "hi", Message: "10001"}); !reflect.DeepEqual(in, want) {
		t.Errorf("got %+v, want %+v", in, want)
	}
	in, _ = r.translate(fake.Topic(group, 36, person, "hi"))
	if in.From != (channel.Address{Chat: "-200", Thread: "36", ReplyTo: "10001"}) || !in.InGroup || in.Addressed {
		t.Errorf("in a topic: %+v", in)
	}

	with := func(text string, fields fake.Object) fake.Message {
		return fake.Message{Chat: -300, From: person, Text: text, Fields: fields}
	}
	marked := func(kind string, length int) fake.Object {
		return fake.Object{"entities": []fake.Object{{"type": kind, "offset": 0, "length": length, "user": fake.Object{"id": 100}}}}
	}
	replyTo := func(author int) fake.Object {
		return fake.Object{"message_thread_id": 9, "reply_to_message": fake.Object{"message_id": 9, "from": fake.Object{"id": author}}}
	}
	for _, c := range []struct {
		message           fake.Message
		text, unsupported string
		addressed         bool
	}{
		{with("Robot hi", marked("text_mention", 5)), "hi", "", true},
		{with("@test100_bot", marked("code", 12)), "@test100_bot", "", false},
		{with("/new", marked("code", 4)), "/new", "", false},
		{with("to the bot", replyTo(100)), "to the bot", "", true},
		{with("to a person", replyTo(7)), "to a person", "", false},
		{with("", fake.Object{"photo": []fake.Object{{"file_id": "f"}}, "caption": "@test100_bot look"}), "look", "", true},
		{with("", fake.Object{"sticker": fake.Object{}}), "", "sticker", false},
	} {
		in, _ := r.translate(c.message)
		if in.Text != c.text || in.Unsupported != c.unsupported || in.Addressed != c.addressed || in.From.Thread != "" {
			t.Errorf("%+v: got %+v", c.message, in)
		}
	}
	for _, m := range []fake.Message{
		with("hi", fake.Object{"from": fake.Object{"id": 100, "is_bot": true}}),
		with("hi", fake.Object{"from": nil}),
		with("hi", fake.Object{"sender_chat": fake.Object{"id": -300}}),
		with("", fake.Object{"new_chat_title": "Renamed"}),
	} {
		if in, kept := r.translate(m); kept {
			t.Errorf("%+v was kept as %+v", m, in)
		}
	}
	edit := []byte(`{"update_id":9,"edited_message":{"message_id":1,"from":{"id":5},"chat":{"id":5},"text":"hi"}}`)
	if in, kept := r.bot.parseUpdate(t.Context(), edit).inbound(identity{}); !kept || !in.Edited || in.Message != "1" {
		t.Errorf("an edit came as %+v", in)
	}
}

func FuzzInbound(f *testing.F) {
	const head = `{"update_id":1,"message":{"message_id":2,"from":{"id":3},"chat":{"id":-4},`
	f.Add(head + `"text":"😀 @a_bot /x@a_bot"}}`)
	f.Add(head + `"text":"😀 @a_bot","entities":[{"type":"mention","offset":3,"length":6},{"type":"text_mention","offset":1,"length":99,"user":{"id":1}}]}}`)
	f.Add(head + `"photo":[{"file_id":"f"}],"caption":"/x","caption_entities":[{"type":"mention","offset":-1,"length":-5}]}}`)
	f.Fuzz(func(t *testing.T, body string) {
		var u update
		if json.Unmarshal([]byte(body), &u) != nil {
			return
		}
		if in, kept := u.inbound(identity{"1", "a_bot"}); kept && (!utf8.ValidString(in.Text) || in.Text+in.Unsupported == "" && in.Files == nil) {
			t.Errorf("got %+v", in)
		}
	})
}
