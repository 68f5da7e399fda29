package cost

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

const (
	floodOrders   = "BULKHEAD_TEST_FLOODER" // makes the test binary the flooding process
	roundSamples  = 150
	floodSessions = 256 // each always has a message under way
	sessionTurns  = 8   // then a new one begins, so that prompts stay the same size
)

// BenchmarkFlood times BULKHEAD_TEST_SAMPLES (600) turns of a quiet profile alone, and as many while another floods the server, in
// alternating rounds. The flood and its fakes have a process of their own, so that they hold up no goroutine of the quiet client.
func BenchmarkFlood(b *testing.B) {
	if orders := os.Getenv(floodOrders); orders != "" {
		flood(b, orders)
		return
	}
	for _, way := range []string{"api", "telegram"} {
		for _, delay := range []time.Duration{0, 50 * time.Millisecond} {
			b.Run(fmt.Sprintf("%s/model=%v", way, delay), func(b *testing.B) { quietBesideFlood(b, way, delay) })
		}
	}
}

func quietBesideFlood(b *testing.B, way string, delay time.Duration) {
	samples := scaled(b, "BULKHEAD_TEST_SAMPLES", 600)
	rounds := (samples + roundSamples - 1) / roundSamples
	s := e2e.New(b, "")
	s.Args = []string{"--log-level", "info"}
	s.Start()
	s.PutProfile("quiet", profileOn(delayedModel(b, delay).URL, ""))
	s.SetSecret("quiet", "KEY", "key-of-the-quiet-one")
	s.Ask("quiet", "warm", "hello")
	sent, pauses := 0, rand.New(rand.NewPCG(1, 1))
	sample := func() (took timings) {
		for range samples / rounds {
			time.Sleep(time.Duration(40+pauses.IntN(40)) * time.Millisecond) // a flood is back at full strength by then
			sent++
			text, began := fmt.Sprint("question ", sent), time.Now()
			if reply := s.Ask("quiet", fmt.Sprint("s", sent/sessionTurns), text); reply != "re "+text {
				b.Fatalf("%q got the reply %q", text, reply)
			}
			took = append(took, time.Since(began))
		}
		return took
	}
	var alone, flooded timings
	var floodAlone, floodBeside float64
	for round := range rounds {
		alone = append(alone, sample()...)
		rate, stop := startFlood(b, fmt.Sprint(s.URL, " ", way, " ", int64(delay), " ", round))
		floodAlone += rate(func() { time.Sleep(2 * time.Second) }) / float64(rounds)
		floodBeside += rate(func() { flooded = append(flooded, sample()...) }) / float64(rounds)
		stop()
	}
	b.ReportMetric(alone.ms(50), "alone-p50-ms")
	b.ReportMetric(alone.ms(99), "alone-p99-ms")
	b.ReportMetric(flooded.ms(50), "flooded-p50-ms")
	b.ReportMetric(flooded.ms(99), "flooded-p99-ms")
	b.ReportMetric(flooded.ms(99)/alone.ms(99), "p99-ratio")
	b.ReportMetric(floodBeside, "flood-turns/s")
	b.ReportMetric(floodAlone, "flood-turns/s-between")
	b.ReportMetric(0, "ns/op")
}

// startFlood returns once a flood is at full strength. Rate gives its turns a second during a call.
func startFlood(b *testing.B, orders string) (rate func(during func()) float64, stop func()) {
	cmd := exec.CommandContext(b.Context(), os.Args[0], "-test.run=^$", "-test.bench=^BenchmarkFlood$", "-test.benchtime=1x")
	cmd.Env = append(os.Environ(), floodOrders+"="+orders, "BULKHEAD_TEST_BINARY=none") // it starts no server, so it need build none
	ask, _ := cmd.StdinPipe()                                                           // each fails only after Start
	out, _ := cmd.StdoutPipe()
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	printed := bufio.NewReader(out)
	answered := func() (turns float64) {
		_, _ = fmt.Fprintln(ask)
		line, _ := printed.ReadString('\n')
		if _, err := fmt.Sscan(line, &turns); err != nil {
			_ = ask.Close()
			rest, _ := io.ReadAll(printed)
			b.Fatalf("the flood ended: %s%s", line, rest)
		}
		return turns
	}
	e2e.Eventually(b, "the flood has begun", func() bool { return answered() >= floodSessions })
	rate = func(during func()) float64 {
		before, began := answered(), time.Now()
		during()
		return (answered() - before) / time.Since(began).Seconds()
	}
	return rate, func() {
		_ = ask.Close()
		if rest, _ := io.ReadAll(printed); cmd.Wait() != nil {
			b.Fatalf("the flood failed: %s", rest)
		}
	}
}

// flood answers each line of its input with the count of its turns. When that ends, it waits for the remaining replies.
func flood(b *testing.B, orders string) {
	var url, way string
	var delay time.Duration
	var round int
	if _, err := fmt.Sscan(orders, &url, &way, &delay, &round); err != nil {
		b.Fatal(err)
	}
	admin, profile, modelURL := e2e.NewClient(b, url, e2e.AdminToken), fmt.Sprint("loud", round), delayedModel(b, delay).URL
	var converse func(session int, text string) (reply string)
	if way == "telegram" {
		converse = floodBot(b, admin, profile, modelURL, round)
	} else {
		converse = floodAPI(admin, profile, modelURL)
	}
	admin.SetSecret(profile, "KEY", "key-of-the-loud-one")
	var turns atomic.Int64
	var ending atomic.Bool
	var all sync.WaitGroup
	for first := range floodSessions {
		all.Go(func() {
			for turn := 0; !ending.Load(); turn++ {
				text := fmt.Sprint("message ", first, " ", turn)
				if reply := converse(first+turn/sessionTurns*floodSessions, text); reply != "re "+text {
					b.Errorf("%q got the reply %q", text, reply)
					return
				}
				turns.Add(1)
			}
		})
	}
	for asked := bufio.NewScanner(os.Stdin); asked.Scan(); {
		fmt.Println(turns.Load())
	}
	ending.Store(true)
	all.Wait()
	admin.Do(http.MethodPost, e2e.ProfilePath(profile, "pause"), nil) // its platform is about to go
}

func floodAPI(admin *e2e.Client, profile, modelURL string) func(session int, text string) string {
	admin.PutProfile(profile, profileOn(modelURL, ""))
	clients := make([]*e2e.Client, floodSessions)
	for i := range clients {
		clients[i] = admin.As(e2e.AdminToken)
	}
	return func(session int, text string) string {
		r, err := clients[session%floodSessions].Try(http.MethodPost, e2e.ProfilePath(profile, "sessions", fmt.Sprint("s", session), "messages?wait=true"), map[string]string{"text": text})
		if r.Status != http.StatusOK {
			return fmt.Sprint(err, r.Body)
		}
		return e2e.Decode[struct{ Reply string }](r).Reply
	}
}

func floodBot(b *testing.B, admin *e2e.Client, profile, modelURL string, round int) func(session int, text string) string {
	platform, token := telegram.Start(b), fmt.Sprintf("%d:%s", 100000+round, strings.Repeat("A", 35))
	bot := platform.AddBot(token)
	var replies [floodSessions]chan string
	for i := range replies {
		replies[i] = make(chan string, 1)
	}
	bot.Intercept(func(call telegram.Call) *telegram.Fault {
		var chat int
		if _, err := fmt.Sscan(call.Params["chat_id"], &chat); err == nil && call.Method == "sendMessage" {
			replies[(chat-1)%floodSessions] <- call.Params["text"]
		}
		return nil
	})
	admin.PutProfile(profile, profileOn(modelURL, fmt.Sprintf(`channels: {telegram: {api_url: %q, pace: false, streaming: false, owners: ["*"]}}`, platform.URL)))
	admin.SetSecret(profile, "TELEGRAM_BOT_TOKEN", token)
	return func(session int, text string) string {
		bot.Queue(telegram.Private(int64(session+1), text))
		select {
		case reply := <-replies[session%floodSessions]:
			return reply
		case <-time.After(e2e.Patience):
			return ""
		}
	}
}
