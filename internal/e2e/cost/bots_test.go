// Package cost measures the real binary against the fakes. It has only benchmarks.
package cost

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/store/storetest"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

// fleet starts a server whose profiles each have a stored key and a polling bot that has answered once.
func fleet(b *testing.B, database string, size int) (*e2e.Server, []*telegram.Bot) {
	platform := telegram.Start(b)
	provider := model.Start(b, func(r model.Request) model.Answer { return model.Answer{Text: "re " + r.LastUser()} })
	s := e2e.New(b, database)
	s.Args = []string{"--log-level", "info"}
	s.Start()
	bots := make([]*telegram.Bot, size)
	for i := range bots {
		name, token := fmt.Sprint("p", i), fmt.Sprintf("%d:%s", 100000+i, strings.Repeat("A", 35))
		bots[i] = platform.AddBot(token)
		s.PutProfile(name, fmt.Sprintf(`{model: {provider: openai-compatible, name: fake, base_url: %q, api_key_secret: KEY},
 channels: {telegram: {api_url: %q, pace: false, owners: ["*"]}}}`, provider.URL, platform.URL))
		s.SetSecret(name, "KEY", "key-of-profile-"+name)
		s.SetSecret(name, "TELEGRAM_BOT_TOKEN", token)
	}
	s.Stop() // what is measured is a server that starts with these profiles, not one that made them
	s.Start()
	for _, bot := range bots {
		bot.Queue(telegram.Private(1, "hello"))
	}
	for _, bot := range bots {
		bot.AwaitSent(1)
	}
	return s, bots
}

// BenchmarkTurns has 50 bots with 4 chats each, and every chat takes b.N turns, one after another.
func BenchmarkTurns(b *testing.B) {
	b.Run("sqlite", func(b *testing.B) { turns(b, "") })
	b.Run("postgres", func(b *testing.B) { turns(b, storetest.Postgres(b)) })
}

func turns(b *testing.B, database string) {
	const chats, cpu = 4, "bulkhead_process_cpu_seconds_total"
	s, bots := fleet(b, database, 50)
	before := s.Metric(cpu)
	b.ResetTimer()
	var all sync.WaitGroup
	for _, bot := range bots {
		for chat := range int64(chats) {
			all.Go(func() {
				for turn := range b.N {
					text := fmt.Sprintf("chat %d turn %d!", chat, turn)
					bot.Queue(telegram.Private(100+chat, text))
					bot.AwaitText(text)
				}
			})
		}
	}
	all.Wait()
	b.StopTimer()
	total := float64(len(bots) * chats * b.N)
	b.ReportMetric(1000*(s.Metric(cpu)-before)/total, "cpu-ms/turn")
	b.ReportMetric(total/b.Elapsed().Seconds(), "turns/s")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkIdle reads the server's resident memory five seconds after each bot's one answer.
func BenchmarkIdle(b *testing.B) {
	for _, size := range []int{1, 1000} {
		b.Run(fmt.Sprint("bots=", size), func(b *testing.B) {
			s, _ := fleet(b, "", size)
			time.Sleep(5 * time.Second)
			b.ReportMetric(s.Metric("bulkhead_process_resident_memory_bytes")/(1<<20), "MiB")
			b.ReportMetric(0, "ns/op")
		})
	}
}
