package chats

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

func TestTwoProfilesConverseAtOnceAndKillsLoseNothing(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		const chats, turns = 3, 8
		bots := map[string]*telegram.Bot{"a": w.add("a", 100, `members: ["*"]`), "b": w.add("b", 200, `members: ["*"]`)}
		text := func(profile string, chat int64, turn int) string {
			return fmt.Sprintf("%s slow %d.%d", profile, chat, turn)
		}
		for turn := range turns {
			for profile, bot := range bots {
				for chat := range int64(chats) {
					bot.Queue(telegram.Private(chat+1, text(profile, chat+1, turn)))
				}
			}
		}
		for profile := range bots {
			for chat := range int64(chats) {
				w.request(text(profile, chat+1, 0)) // none is answered yet, so all six run at once
			}
		}
		w.Kill()
		w.release()
		w.Start()
		bots["a"].AwaitSent(turns)
		w.Kill() // wherever each conversation happens to be
		w.Start()

		for profile, bot := range bots {
			w.settle(profile, bot)
			for chat := int64(1); chat <= chats; chat++ {
				var want []string
				for turn := range turns {
					want = append(want, "re: "+text(profile, chat, turn))
				}
				got := texts(slices.DeleteFunc(bot.Sent(), func(s telegram.Sent) bool { return s.Chat != chat }))
				if !slices.Equal(slices.Compact(slices.Clone(got)), want) {
					t.Errorf("chat %d of %s got %q, want %q", chat, profile, got, want)
				}
			}
			marked := slices.DeleteFunc(w.deliveries(profile), func(d delivery) bool { return !d.MayDuplicate })
			if repeats := len(bot.Sent()) - chats*turns; repeats > len(marked) || len(marked) > chats {
				t.Errorf("%s repeated %d messages and marked %d; only a send that the kill cut may be either", profile, repeats, len(marked))
			}
		}
		for _, r := range w.model.Requests() {
			if profile, _, _ := strings.Cut(r.LastUser(), " "); r.Key != keyOf(profile) {
				t.Errorf("%q went out with the key %q", r.LastUser(), r.Key)
			}
		}
	})
}

func TestATurnThatDiesThreeTimesFailsWithANotice(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		bot := w.add("a", 100, everyRole)
		bot.Queue(telegram.Private(owner, "slow"))
		for death := 1; death <= 3; death++ {
			e2e.Eventually(t, "the turn runs", func() bool { return len(w.model.Requests()) == death })
			w.Kill()
			w.Start()
		}
		bot.AwaitText("died 3 times")
		w.wantModelCalls(3)
		w.release()
		w.expect(bot, telegram.Private(owner, "next"), "re: ", "next")
	})
}
