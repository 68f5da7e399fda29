package discord

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/channel"
	fake "bulkhead/internal/fake/discord"
)

// slash has a receiving bot take a command, and returns where to answer it.
func slash(r *rig, b *bot) (*fake.Interaction, channel.Address) {
	r.receive(b)
	i := r.Slash(fake.InThread(room, "501", ann, "/model big one"))
	equal(r.t, "the answer", r.AwaitAnswer(i).Type, answerLater)
	return i, r.awaitOffered(1)[0].From
}

func TestCommandIsAnsweredInPlaceOnceAndThenInTheChannel(t *testing.T) {
	r := newRig(t)
	b := r.open()
	i, to := slash(r, b)
	in := r.awaitOffered(1)[0]
	equal(t, "the command", strings.Join([]string{in.Command, in.Text, in.User, to.Chat, to.Thread, in.Guild}, "|"), "model|/model big one|11|500|501|"+fake.Guild)
	id := r.send(b, to, "fra")
	must(t, b.Edit(t.Context(), to, id, channel.Part{Formatted: "frame"}))
	equal(t, "edits by the token", len(r.Calls(fake.EditOriginal)), 2)
	r.send(b, to, "second")
	r.send(r.open(), to, "after a restart")
	r.Expire(i)
	must(t, b.Edit(t.Context(), to, id, channel.Part{Formatted: "frames"}))
	equal(t, "the thread", r.shown("501"), "frames|second|after a restart")
	equal(t, "the first answers", r.Messages("501")[0].ReplyTo, i.ID)
}

func TestAnotherProcessAnswersInPlaceOnce(t *testing.T) {
	r := newRig(t)
	i, to := slash(r, r.open())
	equal(t, "the id of a repeat", r.send(r.open(), to, "late"), r.send(r.open(), to, "late"))
	equal(t, "it answers", r.Messages("501")[0].ReplyTo, i.ID)
}

func TestARedrawnFrameTakesItsOwnPlaceButNoQuestions(t *testing.T) {
	for want, first := range map[string]channel.Part{
		"…":        {Formatted: "One …", Key: "frame"},
		"May I?|…": {Formatted: "May I?", Key: "question", Buttons: []channel.Button{{Label: "Yes", Command: "/approve"}}},
	} {
		t.Run(first.Key, func(t *testing.T) {
			r := newRig(t)
			b := r.open()
			_, to := slash(r, b)
			_, err := b.Send(t.Context(), to, first)
			must(t, err)
			_, err = r.open().Send(t.Context(), to, channel.Part{Formatted: "…", Key: "frame", Redrawn: true})
			must(t, err)
			equal(t, "the thread", r.shown("501"), want)
		})
	}
}

func TestDeadTokenFallsBackToTheChannel(t *testing.T) {
	r := newRig(t)
	b := r.open()
	i, to := slash(r, b)
	r.Expire(i)
	r.send(b, to, "one")
	r.send(b, to, "two")
	equal(t, "the thread", r.shown("501"), "one|two")
	equal(t, "uses of the dead token", len(r.Calls(fake.EditOriginal)), 1)
}

func TestInteractionIsAnsweredOnlyOnceStored(t *testing.T) {
	r := newRig(t)
	r.failing = true
	b := r.open()
	r.receive(b)
	i := r.Slash(fake.Direct(ann, "/help"))
	r.until("two refusals", func() bool { return r.refusals >= 2 })
	equal(t, "answers", len(r.Calls(fake.Callback)), 0)
	body, _ := json.Marshal(i.Body)
	if answer, err := b.Hook(t.Context(), r.Sign(body, time.Now()), body, r); err == nil {
		t.Fatalf("the webhook answered %s", answer)
	}
	r.with(func() { r.failing = false })
	equal(t, "the answer", r.AwaitAnswer(i).Type, answerLater)
}

func TestPressIsThePressersCommand(t *testing.T) {
	r := newRig(t)
	b := r.open()
	r.receive(b)
	id, err := b.Send(t.Context(), channel.Address{Chat: room}, channel.Part{Formatted: "May I?", Buttons: []channel.Button{{Label: "Yes", Command: "/approve a1"}}})
	must(t, err)
	equal(t, "the answer", r.AwaitAnswer(r.Press(r.Messages(room)[0], ann, "Yes")).Type, acknowledgeOnly)
	in := r.awaitOffered(1)[0]
	equal(t, "the press", strings.Join([]string{in.Command, in.Text, in.User, in.RepliesTo}, "|"), "approve|/approve a1|11|"+id)
	refusal := r.AwaitAnswer(r.Press(r.Messages(room)[0], stranger, "Yes"))
	equal(t, "a stranger is told privately", refusal.Ephemeral && strings.Contains(refusal.Text, stranger), true)
}

func TestWebhookTakesOnlyWhatIsFreshlySigned(t *testing.T) {
	r := newRig(t)
	b := r.open()
	body, _ := json.Marshal(r.ComposeSlash(fake.Direct(ann, "/help")).Body)
	restamped := r.Sign(body, time.Now().Add(-time.Hour))
	restamped["X-Signature-Timestamp"] = r.Sign(body, time.Now())["X-Signature-Timestamp"]
	for name, header := range map[string]http.Header{
		"none": {}, "old": r.Sign(body, time.Now().Add(-6*time.Minute)), "future": r.Sign(body, time.Now().Add(time.Hour)), "restamped": restamped,
		"another body's": r.Sign([]byte("{}"), time.Now()), "another key's": r.AddBot("other").Sign(body, time.Now()),
	} {
		_, err := b.Hook(t.Context(), header, body, r)
		equal(t, name+" is refused", errors.Is(err, channel.ErrForged), true)
	}
	for call, want := range map[string]string{`{"type":1}`: `{"type":1}`, `{"type":4}`: `"choices":[]`, `{"type":77}`: `"flags":64`, `[`: `"flags":64`} {
		answer, err := b.Hook(t.Context(), r.Sign([]byte(call), time.Now()), []byte(call), r)
		must(t, err)
		equal(t, call+" gets "+want, strings.Contains(string(answer), want), true)
	}
	equal(t, "messages", len(r.offered), 0)
	b.settings.PublicKey = ""
	_, err := b.Hook(t.Context(), r.Sign(body, time.Now()), body, r)
	equal(t, "without a key there is no webhook", errors.Is(err, channel.ErrNoWebhook), true)
}

func TestTicketFindsADeferralThatIsStillOnItsWay(t *testing.T) {
	r := newRig(t)
	b := r.open()
	i, to := slash(r, b)
	early, _ := parseTicket(to.ReplyTo)
	early.received = time.Now().Add(time.Minute) // so that a busy machine stays within the 3 s
	to.ReplyTo = early.String()
	r.FailNext(fake.EditOriginal, fake.Refusal(404, 10015, "Unknown Webhook"))
	r.send(b, to, "quick")
	equal(t, "it answers", r.Messages("501")[0].ReplyTo, i.ID)
}

func FuzzInteraction(f *testing.F) {
	f.Add(`{"id":"1","type":2,"token":"t","channel_id":"2","user":{"id":"3"},"data":{"name":"model","options":[{"value":"x"}]}}`)
	f.Add(`{"id":"1","type":3,"channel":{"id":"2"},"member":{"user":{"id":"3"}},"data":{"custom_id":"/deny a"},"message":{"id":"4"}}`)
	f.Fuzz(func(t *testing.T, body string) {
		var i interaction
		_ = json.Unmarshal([]byte(body), &i)
		i.Guild = "" // or its channel would be looked up
		inbox, answers := &rig{}, 0
		must(t, (&bot{}).interact(context.Background(), i, inbox, func(answer) { answers++ }))
		equal(t, "answers", answers, 1)
		for _, in := range inbox.offered {
			if in.ID == "" || in.User == "" || in.From.Chat == "" || in.Command == "" || !strings.HasPrefix(in.Text, "/") {
				t.Fatalf("incomplete: %+v", in)
			}
		}
	})
}
