package cost

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
)

// BenchmarkSockets holds BULKHEAD_TEST_SOCKETS (10,000) subscribed sockets on one profile through a round of
// the server's pings, and then streams an answer past them.
func BenchmarkSockets(b *testing.B) {
	const tokens, pingRound = 1000, 35 * time.Second
	count := scaled(b, "BULKHEAD_TEST_SOCKETS", 10_000)
	chunks := make([]string, tokens+1) // the first is not timed
	for i := range chunks {
		chunks[i] = fmt.Sprintf("word%d ", i)
	}
	next := map[string]chan struct{}{"served": make(chan struct{}), "direct": make(chan struct{})}
	provider := model.Start(b, func(r model.Request) model.Answer { return model.Answer{Chunks: chunks, Pause: next[r.LastUser()]} })
	s := e2e.New(b, "")
	s.Args = []string{"--log-level", "info"}
	s.Start()
	s.PutProfile("shop", profileOn(provider.URL, ""))
	s.SetSecret("shop", "KEY", "key-of-the-shop")
	client, _ := s.Issue("chat", "shop")
	client.Ask("shop", "warm", "hello")
	time.Sleep(3 * time.Second)

	before := footprintOf(b, s.PID())
	checkAlive := holdSockets(b, client, count)
	opened := footprintOf(b, s.PID())
	time.Sleep(pingRound)
	idle := footprintOf(b, s.PID())

	read := map[string]func(chunk string){"served": streamServed(b, client), "direct": streamDirect(b, provider.URL)}
	took := map[string]timings{}
	for i, chunk := range chunks {
		for way := range read {
			if i == 0 {
				read[way](chunk)
				continue
			}
			time.Sleep(2 * time.Millisecond) // everything is asleep again, as between a real model's tokens
			began := time.Now()
			next[way] <- struct{}{}
			read[way](chunk)
			took[way] = append(took[way], time.Since(began))
		}
	}
	close(next["served"])
	close(next["direct"])
	checkAlive()

	each := func(f footprint) float64 { return (f.resident - before.resident) / 1000 / float64(count) }
	b.ReportMetric(each(idle), "kB/socket")
	b.ReportMetric(each(opened), "kB/socket-just-opened")
	b.ReportMetric(idle.resident/(1<<20), "MiB")
	b.ReportMetric(100*(idle.cpu-opened.cpu).Seconds()/pingRound.Seconds(), "idle-cpu-%")
	b.ReportMetric(took["served"].ms(50)-took["direct"].ms(50), "added-p50-ms")
	b.ReportMetric(took["served"].ms(99)-took["direct"].ms(99), "added-p99-ms")
	b.ReportMetric(0, "ns/op")
}

// holdSockets opens sockets that answer pings. What it returns fails unless each still gets an answer.
func holdSockets(b *testing.B, client *e2e.Client, count int) (checkAlive func()) {
	var readers sync.WaitGroup
	sockets := make([]*e2e.Socket, count)
	for i := range sockets {
		socket := client.Socket("shop")
		socket.Write(e2e.Frame{Type: "subscribe", Session: fmt.Sprint("visitor-", i)})
		if frame := socket.Read(); frame.Type != "subscribed" {
			b.Fatalf("socket %d got %+v", i, frame)
		}
		sockets[i] = socket
		_ = socket.SetReadDeadline(time.Now().Add(10 * time.Minute))
		readers.Go(func() {
			var frame e2e.Frame
			if err := socket.ReadJSON(&frame); frame.Type != "pong" && b.Context().Err() == nil {
				b.Errorf("idle socket %d got %+v, %v", i, frame, err)
			}
		})
	}
	return func() {
		for _, socket := range sockets {
			socket.Write(e2e.Frame{Type: "ping"})
		}
		readers.Wait()
	}
}

func streamServed(b *testing.B, client *e2e.Client) (read func(chunk string)) {
	socket := client.Socket("shop")
	socket.Write(e2e.Frame{Type: "send", ID: "1", Session: "talker", Text: "served"})
	return func(chunk string) {
		if frames := socket.ReadUntil("delta"); frames[len(frames)-1].Text != chunk {
			b.Fatalf("got %+v, want %q", frames, chunk)
		}
	}
}

func streamDirect(b *testing.B, modelURL string) (read func(chunk string)) {
	response, err := http.Post(modelURL+"/chat/completions", "application/json",
		strings.NewReader(`{"model": "fake", "stream": true, "stream_options": {"include_usage": true}, "messages": [{"role": "user", "content": "direct"}]}`))
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = response.Body.Close() })
	lines := bufio.NewScanner(response.Body)
	return func(chunk string) {
		for lines.Scan() {
			if strings.Contains(lines.Text(), chunk) {
				return
			}
		}
		b.Fatalf("the model's stream ended before %q: %v", chunk, lines.Err())
	}
}
