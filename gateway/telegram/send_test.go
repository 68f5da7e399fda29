package telegram

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"bulkhead/internal/channel"
	fake "bulkhead/internal/fake/telegram"
	"bulkhead/profiles"
)

// say delivers a text as the outbox does, but without retries.
func (r *rig) say(to channel.Address, markdown string) {
	r.t.Helper()
	for _, part := range New().Render(markdown) {
		err := r.bot.Pace(r.t.Context(), to.Chat)
		if err == nil {
			_, err = r.bot.Send(r.t.Context(), to, part)
		}
		if err != nil {
			r.t.Error(err)
		}
	}
}

func (r *rig) wantVerdict(to channel.Address, verdict channel.Verdict, wait time.Duration) {
	r.t.Helper()
	_, err := r.bot.Send(r.t.Context(), to, channel.Part{Formatted: "<b>hi</b>", Plain: "hi"})
	got, ok := errors.AsType[*channel.SendError](err)
	if !ok || got.Verdict != verdict || got.Wait != wait || strings.Contains(got.Reason, "hidden") {
		r.t.Errorf("got %#v, want verdict %d, wait %s and no token", err, verdict, wait)
	}
}

func (r *rig) shown(separator string) string {
	var texts []string
	for _, sent := range r.remote.Sent() {
		texts = append(texts, sent.Text)
	}
	return strings.Join(texts, separator)
}

func TestLongCodeArrivesWholeAndInOrder(t *testing.T) {
	r := newRig(t, fake.Start(t))
	var code strings.Builder
	for i := 0; code.Len() < 12_000; i++ {
		fmt.Fprintf(&code, "\tif a < %d && b {}\n", i)
	}
	r.say(channel.Address{Chat: "1001"}, "Here:\n\n```go\n"+code.String()+"```\n\nDone.")
	if r.shown("\n") != "Here:\n\n"+code.String()+"\nDone." {
		t.Error("the text changed")
	}
	for _, sent := range r.remote.Sent() {
		if !slices.ContainsFunc(sent.Entities, func(e fake.Entity) bool { return e.Language == "go" }) {
			t.Errorf("message %d lost the language", sent.ID)
		}
	}
}

func TestAwkwardTextArrivesWholeInEitherForm(t *testing.T) {
	for _, text := range []string{strings.Repeat("😀", 5000), "*" + strings.Repeat("<&.", 1365)} {
		for _, refusal := range []string{"", "can't parse entities: Unexpected end tag at byte offset 1", "message is too long"} {
			r := newRig(t, fake.Start(t))
			r.remote.Intercept(func(call fake.Call) *fake.Fault {
				if refusal != "" && call.Params["parse_mode"] != "" {
					return fake.Refusal(400, "Bad Request: "+refusal)
				}
				return nil
			})
			r.say(channel.Address{Chat: "1001"}, text)
			if r.shown("") != text || (r.remote.Sent()[0].ParseMode == "HTML") != (refusal == "") {
				t.Errorf("%.10q with refusal %q: the text or its mode is wrong", text, refusal)
			}
		}
	}
}

func TestEachSendCarriesItsOwnTopic(t *testing.T) {
	r := newRig(t, fake.Start(t))
	var senders sync.WaitGroup
	for _, topic := range []int64{36, 854} {
		in, _ := r.translate(fake.Topic(group, topic, person, "hi"))
		senders.Go(func() {
			r.bot.Type(t.Context(), in.From)
			r.say(in.From, strings.Repeat(in.From.Thread+"/"+in.From.ReplyTo+" ", 1000))
		})
	}
	senders.Wait()
	for _, sent := range r.remote.AwaitSent(6) {
		if !strings.HasPrefix(sent.Text, fmt.Sprintf("%d/%d ", sent.Thread, sent.ReplyTo)) {
			t.Errorf("%.10q went to topic %d, answering %d", sent.Text, sent.Thread, sent.ReplyTo)
		}
	}
	var typed []string
	for _, call := range r.remote.Calls("sendChatAction") {
		typed = append(typed, call.Params["message_thread_id"])
	}
	if slices.Sort(typed); !slices.Equal(typed, []string{"36", "854"}) {
		t.Errorf("typed in %q", typed)
	}
}

func TestTextOutlivesItsAddress(t *testing.T) {
	r := newRig(t, fake.Start(t))
	r.remote.DeleteTopic(group, 36)
	r.remote.Migrate(-5, -1005)
	for _, c := range []struct {
		to    channel.Address
		chat  int64
		calls int
	}{
		{channel.Address{Chat: "-200", Thread: "1"}, group, 1},
		{channel.Address{Chat: "-200", ReplyTo: "77"}, group, 1},
		{channel.Address{Chat: "-200", Thread: "36"}, group, 2},
		{channel.Address{Chat: "-5", ReplyTo: "3"}, -1005, 2},
	} {
		before, text := len(r.remote.Calls("")), fmt.Sprint(c.to)
		id, err := r.bot.Send(t.Context(), c.to, channel.Part{Formatted: text})
		if err != nil {
			t.Fatal(err)
		}
		sent, calls := r.remote.AwaitText(text), len(r.remote.Calls(""))-before
		if sent.Chat != c.chat || sent.Thread != 0 || postedAt(c.to, id) != (posted{sent.Chat, sent.ID}) || calls != c.calls {
			t.Errorf("%+v: id %s after %d calls for %+v", c.to, id, calls, sent)
		}
	}
}

func TestVerdicts(t *testing.T) {
	for _, c := range []struct {
		fault   *fake.Fault
		verdict channel.Verdict
		wait    time.Duration
		calls   int
	}{
		{fake.BadGateway(), channel.Retry, 0, 1},
		{fake.Refusal(500, "Internal Server Error"), channel.Retry, 0, 1},
		{fake.TooManyRequests(35), channel.Retry, 35 * time.Second, 1},
		{&fake.Fault{Status: 429, Page: "slow down"}, channel.Retry, time.Second, 1},
		{fake.AcceptThenDrop(), channel.Unknown, 0, 1},
		{&fake.Fault{Status: 200, Page: `{"ok":tr`}, channel.Unknown, 0, 1},
		{fake.Refusal(401, "Unauthorized"), channel.BadToken, 0, 1},
		{fake.Refusal(403, "Forbidden: bot was blocked by the user"), channel.Refused, 0, 1},
		{fake.Refusal(400, "Bad Request: chat not found"), channel.Refused, 0, 1},
		{fake.Refusal(400, "Bad Request: message is too long"), channel.Refused, 0, 2},
		{&fake.Fault{Status: 400, Parameters: fake.Object{"migrate_to_chat_id": -9}}, channel.Refused, 0, 2},
	} {
		r := newRig(t, fake.Start(t))
		r.failAll("sendMessage", c.fault)
		r.wantVerdict(channel.Address{Chat: "1001"}, c.verdict, c.wait)
		if calls := len(r.remote.Calls("")); calls != c.calls {
			t.Errorf("%+v: %d calls, want %d", c.fault, calls, c.calls)
		}
	}
	simulate(t, func(t *testing.T, r *rig) {
		r.failAll("sendMessage", fake.BlockUntil(make(chan struct{})))
		r.wantVerdict(channel.Address{Chat: "1001"}, channel.Unknown, 0)
	})
}

func TestUnreachedServersMeanRetry(t *testing.T) {
	r := newRig(t, fake.Start(t))
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		http.Redirect(w, request, r.server.URL+"/bot"+testToken+"/getMe", http.StatusMovedPermanently)
	}))
	r.bot.settings.APIURL = front.URL
	r.wantVerdict(channel.Address{Chat: "1001"}, channel.Retry, 0)
	front.Close()
	r.server.Client.CloseIdleConnections()
	r.wantVerdict(channel.Address{Chat: "1001"}, channel.Retry, 0)
}

func TestA429HoldsEveryCallToThatChatAlone(t *testing.T) {
	for _, method := range []string{"sendMessage", "sendChatAction"} {
		simulate(t, func(t *testing.T, r *rig) {
			to, start := channel.Address{Chat: "1001"}, time.Now()
			r.remote.FailNext(method, fake.TooManyRequests(35))
			r.bot.Type(t.Context(), to)
			r.wantVerdict(to, channel.Retry, 35*time.Second)
			calls := len(r.remote.Calls(""))

			time.Sleep(5 * time.Second)
			r.bot.Type(t.Context(), to)
			r.wantVerdict(to, channel.Retry, 30*time.Second)
			r.say(channel.Address{Chat: "-200"}, "elsewhere")
			r.say(to, "at last")
			sent := r.remote.AwaitSent(2)
			if sent[0].At.Sub(start) != 5*time.Second || sent[1].At.Sub(start) != 35*time.Second || len(r.remote.Calls("")) != calls+2 {
				t.Errorf("%s: calls %+v", method, r.remote.Calls(""))
			}
		})
	}
}

func TestPacing(t *testing.T) {
	for _, c := range []struct {
		name   string
		pace   bool
		chat   func(i int) string
		window time.Duration
		most   int
		total  time.Duration
	}{
		{"one chat", true, func(int) string { return "5" }, time.Second, 1, 89 * time.Second},
		{"one group", true, func(int) string { return "-5" }, time.Minute, 20, 249 * time.Second},
		{"many chats", true, strconv.Itoa, 30 * botGap, 30, 89 * botGap},
		{"off", false, func(int) string { return "-5" }, time.Second, 90, 0},
	} {
		simulate(t, func(t *testing.T, r *rig) {
			b, start := r.open(profiles.Telegram{Pace: c.pace}, ""), time.Now()
			times := make([]time.Duration, 90)
			var senders sync.WaitGroup
			for i := range times {
				senders.Go(func() {
					if passed := i%2 == 0 && b.TryPace(c.chat(i)); !passed {
						if err := b.Pace(t.Context(), c.chat(i)); err != nil {
							t.Error(err)
						}
					}
					times[i] = time.Since(start)
				})
			}
			senders.Wait()
			slices.Sort(times)
			for i := c.most; i < len(times); i++ {
				if times[i]-times[i-c.most] < c.window {
					t.Fatalf("%s: over %d sends in %s: %v", c.name, c.most, c.window, times)
				}
			}
			if took := time.Since(start); took > c.total+time.Second {
				t.Errorf("%s: took %s, want %s", c.name, took, c.total)
			}
		})
	}
}

func TestTryPaceCountsOnlyWhatItLetsThrough(t *testing.T) {
	simulate(t, func(t *testing.T, _ *rig) {
		p := pacer{spaced: true}
		p.hold(time.Hour, "held")
		for i, step := range []struct {
			after time.Duration
			chat  string
			want  bool
		}{{0, "held", false}, {0, "5", true}, {0, "6", false}, {botGap, "5", false}, {0, "6", true}, {chatGap - botGap, "5", true}} {
			if time.Sleep(step.after); p.try(step.chat) != step.want {
				t.Errorf("step %d: %+v", i, step)
			}
		}
	})
}

func TestPacerForgetsQuietChatsButNotHolds(t *testing.T) {
	simulate(t, func(t *testing.T, _ *rig) {
		p := pacer{spaced: true}
		p.hold(time.Hour, "held")
		for i := range 5000 {
			if err := p.wait(t.Context(), strconv.Itoa(i)); err != nil {
				t.Fatal(err)
			}
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := p.wait(ctx, "held"); !errors.Is(err, context.DeadlineExceeded) || len(p.chats) > 100 {
			t.Errorf("%v, with %d chats remembered", err, len(p.chats))
		}
	})
}
