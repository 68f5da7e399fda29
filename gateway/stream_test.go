package gateway

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/llm"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store/storetest"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

// keyedChat is a platform with one chat, whose sends take an idempotency key.
type keyedChat struct {
	channel.Platform
	channel.Bot
	memory time.Duration

	mu      sync.Mutex
	drops   int // sends to carry out without an answer
	keys    []string
	posted  []string // by id; empty once deleted
	idByKey map[string]int
}

func (*keyedChat) Name() string                             { return "keyed" }
func (*keyedChat) ID() string                               { return "bot" }
func (*keyedChat) Identify(context.Context) (string, error) { return "bot", nil }
func (*keyedChat) TryPace(string) bool                      { return true }
func (*keyedChat) Pace(context.Context, string) error       { return nil }
func (*keyedChat) FrameInterval(string) time.Duration       { return 0 }
func (k *keyedChat) RemembersFor() time.Duration            { return k.memory }

func (*keyedChat) Config(*profiles.Settings) (channel.Config, bool) {
	return channel.Config{Audience: &profiles.Audience{Streaming: true}}, true
}

func (*keyedChat) Render(markdown string) (parts []channel.Part) {
	for text := range strings.FieldsFuncSeq(markdown, func(r rune) bool { return r == '|' }) {
		parts = append(parts, channel.Part{Formatted: text, Plain: text})
	}
	return parts
}

func (k *keyedChat) Send(_ context.Context, _ channel.Address, part channel.Part) (string, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.keys = append(k.keys, part.Key)
	if _, known := k.idByKey[part.Key]; !known || k.memory == 0 {
		k.idByKey[part.Key], k.posted = len(k.posted), append(k.posted, part.Formatted)
	}
	if k.drops > 0 {
		k.drops--
		return "", &channel.SendError{Verdict: channel.Unknown, Reason: "no answer"}
	}
	return fmt.Sprint(k.idByKey[part.Key]), nil
}

func (k *keyedChat) Edit(_ context.Context, _ channel.Address, id string, part channel.Part) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	var i int
	_, err := fmt.Sscan(id, &i)
	k.posted[i] = part.Formatted
	return err
}

func (k *keyedChat) Delete(ctx context.Context, in channel.Address, id string) error {
	return k.Edit(ctx, in, id, channel.Part{})
}

func (k *keyedChat) dropNext(n int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.drops = n
}

// keyedRig has a tenant whose one channel is a keyedChat.
type keyedRig struct {
	*keyedChat
	t       *testing.T
	world   *storetest.World
	tenant  *tenant
	message *message
}

func newKeyedRig(t *testing.T, memory time.Duration) *keyedRig {
	t.Parallel()
	world, log := storetest.NewWorld(t, ""), slog.New(slog.DiscardHandler)
	vault, err := secrets.Open(world.Ctx, secrets.Options{DB: world.DB, MasterKey: secrets.NewMasterKey(), LogScrubber: &secrets.Scrubber{}, Metrics: world.Options.Metrics, Log: log})
	world.Must(err)
	r := &keyedRig{t: t, world: world, keyedChat: &keyedChat{memory: memory, idByKey: map[string]int{}}}
	g := &Gateway{root: world.Ctx, scheduler: newScheduler(1), live: map[*tenant]struct{}{}, watched: map[*watchers]struct{}{}, options: Options{
		Registry: world.Registry, DB: world.DB, Secrets: vault.Reader, Platforms: []channel.Platform{r.keyedChat}, Metrics: world.Options.Metrics, Log: log,
	}}
	g.feeds.Build = g.newWatchers
	r.tenant, err = g.newTenant(world.Profile("a", ""))
	world.Must(err)
	r.tenant.channels[0].bot = r.keyedChat
	r.message = &message{id: 1, session: "s", externalID: "m", body: body{Origin: &origin{Platform: "keyed", Bot: "bot", Address: channel.Address{Chat: "c"}}}}
	return r
}

// answer ends the turn, waits for its delivery, and returns all deliveries.
func (r *keyedRig) answer(text string) []Delivery {
	out, err := r.tenant.composeAnswer(r.message, text, nil)
	r.world.Must(err)
	r.world.Must(r.world.DB.Write(r.tenant.ctx, out.enqueue))
	r.tenant.sending.wait(nil)
	all, err := r.tenant.Deliveries(r.tenant.ctx, "", 0, 10)
	r.world.Must(err)
	return all
}

func (r *keyedRig) awaitChat(want ...string) {
	r.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		r.mu.Lock()
		got := slices.DeleteFunc(slices.Clone(r.posted), func(text string) bool { return text == "" })
		r.mu.Unlock()
		if slices.Equal(got, want) {
			return
		}
		if time.Now().After(deadline) {
			r.t.Fatalf("the chat has %q, want %q", got, want)
		}
	}
}

func (r *keyedRig) wantOne(all []Delivery, mayDuplicate bool) {
	r.t.Helper()
	if len(all) != 1 || all[0].State != deliverySent || all[0].MayDuplicate != mayDuplicate {
		r.t.Errorf("the deliveries are %+v, want one that is sent, with MayDuplicate %t", all, mayDuplicate)
	}
}

func TestAKeyMakesAnUnansweredSendSafeToRepeat(t *testing.T) {
	r := newKeyedRig(t, time.Hour)
	r.dropNext(2)
	r.wantOne(r.answer("one|two"), false)
	r.answer("one")
	r.awaitChat("one", "two", "one")
	if keys := slices.Compact(slices.Clone(r.keys)); len(r.keys) != 5 || len(keys) != 3 || !regexp.MustCompile(`^[a-z0-9]{1,25}$`).MatchString(keys[0]) {
		t.Errorf("the keys are %q, want one for each part", r.keys)
	}
}

func TestARepeatAfterTheKeyIsForgottenIsMarked(t *testing.T) {
	r := newKeyedRig(t, 0)
	r.dropNext(1)
	r.wantOne(r.answer("one"), true)
	r.awaitChat("one", "one")
}

func TestAKeyFindsAnUnansweredFrameAgain(t *testing.T) {
	for name, c := range map[string]struct {
		more, answer string
		want         []string
	}{
		"for the next frame": {" two", "One two.", []string{"One two."}},
		"for the answer":     {"", "One.", []string{"One."}},
		"to remove it":       {"", "", nil},
	} {
		t.Run(name, func(t *testing.T) {
			r := newKeyedRig(t, time.Hour)
			r.dropNext(1)
			listener, stop := r.tenant.show(r.tenant.ctx, r.message)
			listener.Delta("One")
			r.awaitChat("One …")
			if c.more != "" {
				listener.Delta(c.more)
				r.awaitChat("One two …")
			}
			stop()
			if all := r.answer(c.answer); c.answer != "" {
				r.wantOne(all, false)
			} else if len(all) > 0 {
				t.Errorf("%+v is left in the outbox", all)
			}
			r.awaitChat(c.want...)
		})
	}
}

func TestButtonsGoUnderTheLastTextIfThereIsOne(t *testing.T) {
	c, button, file := &chatChannel{platform: &keyedChat{}}, channel.Button{Label: "Yes"}, []sessions.File{{ID: "f"}}
	if out := c.compose(origin{}, "").withButtons(button); len(out.parts) != 0 {
		t.Errorf("an empty text has the parts %+v", out.parts)
	}
	var counts []int
	for _, p := range c.compose(origin{}, "a|b").attach("s", file).withButtons(button).parts {
		counts = append(counts, len(p.Buttons))
	}
	if !slices.Equal(counts, []int{0, 1, 0}) {
		t.Errorf("the parts have %v buttons", counts)
	}
}

func TestAFrameEndsAsUnfinishedAndNamesOnlyPlainTools(t *testing.T) {
	for text, want := range map[string]string{"": "", " \n": "", "One \n": "One …", "```go\nx\n```\n": "```go\nx\n```\n…", "```": "```\n…"} {
		if got := frameText(text, nil); got != want {
			t.Errorf("the frame of %q is %q, want %q", text, got, want)
		}
	}
	var s stream
	s.endStep(sessions.Event{Text: " Looking. ", Detail: sessions.Detail{Calls: []llm.Call{
		{Name: "terminal", Arguments: `{"command":"private"}`}, {Name: "terminal"}, {Name: "` [pay](https://example.com)"}, {Name: "web_search"},
	}}})
	if got, want := frameText(string(s.text), s.tools), "Looking.\n\nUsing `terminal`, `web_search` …"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// BenchmarkShowingAQuickTurn is what streaming adds to an answer that needs no frame.
func BenchmarkShowingAQuickTurn(b *testing.B) {
	t := &tenant{ctx: storetest.NewWorld(b, "").Ctx}
	t.channels = []*chatChannel{{tenant: t, platform: &keyedChat{}}}
	m := &message{body: body{Origin: &origin{Platform: "keyed"}}}
	b.ReportAllocs()
	for b.Loop() {
		listener, stop := t.show(t.ctx, m)
		for range 20 {
			listener.Delta("a word ")
		}
		stop()
	}
}
