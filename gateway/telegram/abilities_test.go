package telegram

import (
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/channel"
	fake "bulkhead/internal/fake/telegram"
)

var (
	_ channel.Editor    = (*bot)(nil)
	_ channel.Drafter   = (*bot)(nil)
	_ channel.Registrar = (*bot)(nil)
)

func words(text string) channel.Part { return channel.Part{Formatted: text, Plain: "plain"} }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantFailure(t *testing.T, err error, verdict channel.Verdict) {
	t.Helper()
	if failure, ok := errors.AsType[*channel.SendError](err); !ok || failure.Verdict != verdict {
		t.Fatalf("got %#v, want verdict %d", err, verdict)
	}
}

func TestEditAndDelete(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		ctx, in := t.Context(), channel.Address{Chat: "-200", Thread: "36"}
		id, err := r.bot.Send(ctx, in, channel.Part{Formatted: "one", Buttons: []channel.Button{{Label: "Yes", Command: "/approve"}}})
		must(t, err)
		for _, c := range [][2]string{{"<b>two</b>", "two"}, {"<b>two</b>", "two"}, {"<b>unclosed", "plain"}} {
			must(t, r.bot.Edit(ctx, in, id, words(c[0])))
			if got := r.remote.Messages(group); len(got) != 1 || got[0].Text != c[1] || got[0].Buttons != nil {
				t.Fatalf("after %q the chat has %+v", c[0], got)
			}
		}
		must(t, r.bot.Delete(ctx, in, id))
		must(t, r.bot.Delete(ctx, in, id))
		wantFailure(t, r.bot.Edit(ctx, in, id, words("three")), channel.Refused)
	})
}

func TestAMessageThatFollowedItsGroupCanBeEdited(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.receive()
		r.remote.AwaitPolling(true)
		r.remote.Migrate(-5, -1005)
		old := channel.Address{Chat: "-5"}
		id, err := r.bot.Send(t.Context(), old, words("one"))
		must(t, err)
		must(t, r.bot.Edit(t.Context(), old, id, words("two")))
		r.remote.QueueUpdates(r.remote.ComposeMigration(-6, -1006, person)...)
		r.remote.AwaitConfirmed()
		r.locked(func() {
			if got := r.remote.Messages(-1005); got[0].Text != "two" || !slices.Equal(r.moves, []string{"-5 to -1005", "-6 to -1006", "-6 to -1006"}) {
				t.Errorf("the chat has %+v after the moves %q", got, r.moves)
			}
		})
	})
}

func TestARateLimitOnAFrameHoldsTheWholeChat(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		ctx, in := t.Context(), channel.Address{Chat: "1001"}
		id, err := r.bot.Send(ctx, in, words("one"))
		must(t, err)
		r.remote.FailNext("editMessageText", fake.TooManyRequests(35))
		wantFailure(t, r.bot.Edit(ctx, in, id, words("two")), channel.Retry)
		calls := len(r.remote.Calls(""))
		time.Sleep(34 * time.Second)
		_, err = r.bot.Send(ctx, in, words("two"))
		for _, err := range []error{err, r.bot.Edit(ctx, in, id, words("two")), r.bot.Draft(ctx, in, 1, words("two")), r.bot.Delete(ctx, in, id)} {
			wantFailure(t, err, channel.Retry)
		}
		if more := r.remote.Calls("")[calls:]; len(more) > 0 {
			t.Fatalf("called during the wait: %v", more)
		}
		time.Sleep(time.Second)
		must(t, r.bot.Edit(ctx, in, id, words("two")))
	})
}

func TestDraftsAreForPrivateChatsOfAServerThatHasThem(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		in := channel.Address{Chat: "1001"}
		must(t, r.bot.Draft(t.Context(), in, 7, words("<i>so far</i>")))
		if got := r.remote.Drafts(); len(got) != 1 || got[0].ID != 7 || got[0].Text != "so far" || !r.bot.Drafts(in) || r.bot.Drafts(channel.Address{Chat: "-200"}) {
			t.Fatalf("drafts: %+v", got)
		}
		r.remote.Lack("sendMessageDraft")
		wantFailure(t, r.bot.Draft(t.Context(), in, 7, words("more")), channel.Refused)
		if r.bot.Drafts(in) {
			t.Error("it still offers drafts")
		}
	})
}

func TestAPressIsACommandFromThePresserAndIsAlwaysAnswered(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		_, err := r.bot.Send(t.Context(), channel.Address{Chat: "-200", Thread: "36"}, channel.Part{Formatted: "May I?", Buttons: []channel.Button{
			{Label: "Yes", Command: "/approve a1"}, {Label: "Too long", Command: "/" + strings.Repeat("x", 64)},
		}})
		must(t, err)
		question := r.remote.Sent()[0]
		r.receive()
		for _, data := range []string{"/approve another", "hello", ""} {
			forged := r.remote.ComposePress(question, 7, data)
			if r.remote.QueueUpdates(forged); !strings.Contains(r.remote.AwaitAnswer(forged), "no longer works") {
				t.Errorf("%q passed for a button", data)
			}
		}
		if shown := r.remote.AwaitAnswer(r.remote.Press(question, 7, "Yes")); shown != "" {
			t.Errorf("the presser is shown %q", shown)
		}
		r.wantTexts("/approve a1")
		want := channel.Inbound{
			ID: r.stored[0].ID, From: channel.Address{Chat: "-200", Thread: "36", ReplyTo: "10001"}, User: "7", UserName: "User7",
			InGroup: true, Addressed: true, Text: "/approve a1", Command: "approve", RepliesTo: "10001",
		}
		if !reflect.DeepEqual(r.stored[0], want) {
			t.Errorf("got %+v, want %+v", r.stored[0], want)
		}
	})
}

func TestTheMenuHoldsWhatTelegramTakes(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		commands := []channel.Command{{Name: "new", Help: strings.Repeat("é", 300)}, {Name: "new"}, {Name: "a-b"}, {Name: "Big"}, {Name: strings.Repeat("x", 33)}}
		for i := range 120 {
			commands = append(commands, channel.Command{Name: fmt.Sprint("c", i)})
		}
		must(t, r.bot.Register(t.Context(), commands))
		if menu := r.remote.Menu(); len(menu) != 100 || menu[0].Name != "new" || menu[1].Name != "c0" {
			t.Errorf("the menu is %v", menu)
		}
		r.remote.Lack("setMyCommands")
		wantFailure(t, r.bot.Register(t.Context(), commands), channel.Refused)
	})
}

func TestQuotesAndBots(t *testing.T) {
	r := newRig(t, fake.Start(t))
	reply := fake.Topic(group, 36, person, "why?")
	if in, _ := r.translate(reply); in.Quote != (channel.Quote{}) {
		t.Errorf("a topic's opening is quoted: %+v", in.Quote)
	}
	reply.ReplyTo = r.remote.Compose(fake.Topic(group, 36, 7, "red or blue")).MessageID
	if in, _ := r.translate(reply); in.Quote != (channel.Quote{Author: "User7", Text: "red or blue"}) || in.FromBot {
		t.Errorf("got %+v", in)
	}
	if in, _ := r.translate(reply.Quoting("blue").AsBot()); in.Quote != (channel.Quote{Author: "User7", Text: "blue"}) || !in.FromBot {
		t.Errorf("got %+v", in)
	}
}

func TestEachBotOfAProfileHasItsOwnWebhookProof(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		proofs := map[string]string{}
		for _, token := range []string{testToken, "200:other", "300:other", testToken, "200:other"} {
			r.remote = r.server.AddBot(token)
			r.setSecret("TOKEN", token)
			r.useWebhook(hookURL)
			must(t, r.bot.setWebhook(t.Context(), "proof"))
			proofs[token] = r.remote.Webhook().Secret
			r.useWebhook(hookURL) // as on another node
			for of, proof := range proofs {
				if _, err := r.bot.Hook(t.Context(), http.Header{proofHeader: {proof}}, []byte("{}"), r); (err == nil) != (of == token) {
					t.Errorf("%s answers a call for %s with %v", token, of, err)
				}
			}
		}
	})
}
