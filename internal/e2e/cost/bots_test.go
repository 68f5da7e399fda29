package cost

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/store/storetest"
)

// addBotProfile makes the nth profile, with a stored key and a polling bot. Its soul brings a request to about 11 kB.
func addBotProfile(s *e2e.Server, nth int, platform *telegram.Server, provider *model.Server, window int) (name string, bot *telegram.Bot) {
	name, token := fmt.Sprint("p", nth), fmt.Sprintf("%d:%s", 100000+nth, strings.Repeat("A", 35))
	bot = platform.AddBot(token)
	s.PutProfile(name, fmt.Sprintf(`{soul: %q, model: {provider: openai-compatible, name: fake, base_url: %q, api_key_secret: KEY, context_window: %d},
 channels: {telegram: {api_url: %q, pace: false, owners: ["*"]}}}`, strings.Repeat("Answer briefly and in plain words. ", 47), provider.URL, window, platform.URL))
	s.SetSecret(name, "KEY", "key-of-profile-"+name)
	s.SetSecret(name, "TELEGRAM_BOT_TOKEN", token)
	return name, bot
}

// fleet is a server that has started with its profiles stored, and whose bots have each answered once.
type fleet struct {
	*e2e.Server
	model   *model.Server
	bots    []*telegram.Bot
	startUp time.Duration // from the launch to the last of those answers
}

func startFleet(b *testing.B, database string, size int, modelDelay time.Duration) fleet {
	f, platform := fleet{Server: e2e.New(b, database), model: delayedModel(b, modelDelay)}, telegram.Start(b)
	f.Args = []string{"--log-level", "info"}
	f.Start()
	for i := range size {
		_, bot := addBotProfile(f.Server, i, platform, f.model, 128_000)
		f.bots = append(f.bots, bot)
	}
	f.Stop()
	for _, bot := range f.bots {
		bot.AwaitPolling(false)
		bot.Queue(telegram.Private(1, "hello"))
	}
	began := time.Now()
	f.Start()
	for _, bot := range f.bots {
		bot.AwaitSent(1)
	}
	f.startUp = time.Since(began)
	return f
}

func delayedModel(b *testing.B, delay time.Duration) *model.Server {
	return model.Start(b, func(r model.Request) model.Answer {
		time.Sleep(delay)
		return model.Answer{Text: "re " + r.LastUser()}
	})
}

// BenchmarkTurns has 50 bots with 4 chats each, and every chat takes 8 turns, one after another.
func BenchmarkTurns(b *testing.B) {
	b.Run("sqlite", func(b *testing.B) { turns(b, "") })
	b.Run("postgres", func(b *testing.B) { turns(b, storetest.Postgres(b)) })
}

func turns(b *testing.B, database string) {
	const chats, each = 4, 8
	f := startFleet(b, database, 50, 0)
	before, began := footprintOf(b, f.PID()), time.Now()
	var all sync.WaitGroup
	for _, bot := range f.bots {
		for chat := range int64(chats) {
			all.Go(func() {
				for turn := range each {
					text := fmt.Sprintf("chat %d turn %d!", chat, turn)
					bot.Queue(telegram.Private(100+chat, text))
					bot.AwaitText(text)
				}
			})
		}
	}
	all.Wait()
	total, requests, bytes := float64(len(f.bots)*chats*each), f.model.Requests(), 0
	b.ReportMetric(total/time.Since(began).Seconds(), "turns/s")
	b.ReportMetric(1000*(footprintOf(b, f.PID()).cpu-before.cpu).Seconds()/total, "cpu-ms/turn")
	for _, request := range requests {
		bytes += len(request.Body)
	}
	b.ReportMetric(float64(bytes)/float64(len(requests))/1000, "kB/request")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkLatency times 100 turns of one chat, from the message's arrival at Telegram to the reply's.
func BenchmarkLatency(b *testing.B) {
	bot := startFleet(b, "", 1, 0).bots[0]
	var took timings
	for turn := range 100 {
		time.Sleep(60 * time.Millisecond)
		text, began := fmt.Sprintf("turn %d!", turn), time.Now()
		bot.Queue(telegram.Private(100, text))
		took = append(took, bot.AwaitText(text).At.Sub(began))
	}
	b.ReportMetric(took.ms(50), "p50-ms")
	b.ReportMetric(took.ms(99), "p99-ms")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkBots times a start until each bot has answered one message, and reads the resident memory five seconds later.
func BenchmarkBots(b *testing.B) {
	for _, size := range []int{1, 1000} {
		b.Run(fmt.Sprint("bots=", size), func(b *testing.B) {
			f := startFleet(b, "", size, 0)
			time.Sleep(5 * time.Second)
			b.ReportMetric(f.startUp.Seconds(), "start-s")
			b.ReportMetric(footprintOf(b, f.PID()).resident/(1<<20), "MiB")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkKill kills the server while 20 messages are with a model that takes 2 s, and times their replies from the next launch.
func BenchmarkKill(b *testing.B) {
	const chats, modelDelay = 20, 2 * time.Second
	f := startFleet(b, "", 1, modelDelay)
	bot := f.bots[0]
	for chat := range int64(chats) {
		bot.Queue(telegram.Private(100+chat, fmt.Sprintf("chat %d!", chat)))
	}
	bot.AwaitConfirmed()
	time.Sleep(modelDelay / 2)
	f.Kill()
	if early := len(bot.Sent()) - 1; early > 0 {
		b.Fatalf("%d messages were answered before the kill", early)
	}
	began := time.Now()
	f.Start()
	for chat := range chats {
		bot.AwaitText(fmt.Sprintf("re chat %d!", chat))
	}
	b.ReportMetric((time.Since(began) - modelDelay).Seconds(), "s-beyond-model")
	f.AwaitSettled("p0")
	if sent := len(bot.Sent()) - 1; sent != chats {
		b.Fatalf("%d messages got %d replies", chats, sent)
	}
	b.ReportMetric(0, "ns/op")
}
