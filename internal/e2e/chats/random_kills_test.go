package chats

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"bulkhead/internal/fake/telegram"
)

func TestKillsAtSeededPointsLoseNothingAndRecordEveryRepeat(t *testing.T) {
	const rounds, perRound = 6, 12
	each(t, func(t *testing.T, w *world) {
		random := rand.New(rand.NewPCG(1, 2))
		bots := map[string]*telegram.Bot{"a": w.add("a", 100, everyRole), "b": w.add("b", 200, everyRole)}
		want := map[string][]string{} // by profile and chat
		for round := range rounds {
			calls := len(bots["a"].Calls(""))
			for i := range perRound {
				for _, profile := range []string{"a", "b"} {
					user := int64(1 + random.IntN(3))
					text, chat := fmt.Sprint(profile, " ", round, " ", i), fmt.Sprint(profile, user)
					bots[profile].Queue(telegram.Private(user, text))
					want[chat] = append(want[chat], "re: "+text)
				}
			}
			bots["a"].AwaitCalls("", calls+random.IntN(perRound))
			w.Kill()
			w.Start()
			for profile, bot := range bots {
				w.settle(profile, bot)
			}
		}
		for profile, bot := range bots {
			got := map[string][]string{}
			for _, sent := range bot.Sent() {
				chat := fmt.Sprint(profile, sent.Chat)
				got[chat] = append(got[chat], sent.Text)
			}
			for user := range 3 {
				chat := fmt.Sprint(profile, user+1)
				if once := slices.Compact(got[chat]); !slices.Equal(once, want[chat]) {
					t.Errorf("chat %s got %q, want %q", chat, once, want[chat])
				}
			}
			recorded := len(slices.DeleteFunc(w.deliveries(profile), func(d delivery) bool { return !d.MayDuplicate }))
			if repeats := len(bot.Sent()) - rounds*perRound; repeats > recorded {
				t.Errorf("%s repeated %d replies and recorded %d", profile, repeats, recorded)
			}
		}
	})
}
