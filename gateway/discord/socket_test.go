package discord

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"time"

	fake "bulkhead/internal/fake/discord"
)

func TestEachDropIsResumedPromptlyAndLosesNothing(t *testing.T) {
	r := newRig(t)
	r.receive(r.open())
	for i := range 10 {
		r.awaitHealthy()
		r.AwaitConnected(true)
		r.Disconnect([]int{fake.NoCode, 4000, 1001, 4008}[i%4])
		r.Write(fake.Direct(ann, strconv.Itoa(i)))
		equal(t, "the message", r.awaitOffered(i + 1)[i].Text, strconv.Itoa(i))
	}
	equal(t, "messages", len(r.awaitOffered(10)), 10)
	equal(t, "identifies", r.Identifies(), 1)
}

func TestDeadSessionIsGivenUpForANewOne(t *testing.T) {
	r := newRig(t)
	r.receive(r.open())
	r.awaitHealthy()
	r.SetGateway(fake.Gateway{CloseResume: fake.NoCode})
	r.Disconnect(fake.NoCode)
	attempts := r.AwaitAttempts(5)
	equal(t, "the fourth is a resume", attempts[3].Resume, true)
	equal(t, "the fifth is a resume", attempts[4].Resume, false)
	equal(t, "it backed off", attempts[4].At.Sub(attempts[3].At) >= time.Second, true)
	r.awaitTrouble("closed with 1006")
	r.awaitHealthy()
}

func TestSilentGatewayIsReportedAndTriedAgain(t *testing.T) {
	r := newRig(t)
	r.SetGateway(fake.Gateway{NoHello: true})
	b := r.open()
	b.helloWithin = 200 * time.Millisecond
	r.receive(b)
	r.awaitTrouble("no hello")
	r.SetGateway(fake.Gateway{})
	r.awaitHealthy()
}

func TestOutageDoesNotCostTheSession(t *testing.T) {
	r := newRig(t)
	r.receive(r.open())
	r.awaitHealthy()
	r.SetGateway(fake.Gateway{Down: true})
	r.Disconnect(fake.NoCode)
	r.Write(fake.Direct(ann, "meanwhile"))
	r.until("four failures to dial", func() bool { return len(r.troubles) > 4 })
	r.SetGateway(fake.Gateway{})
	equal(t, "the message", r.awaitOffered(1)[0].Text, "meanwhile")
}

func TestUnansweredHeartbeatLeadsToAResume(t *testing.T) {
	r := newRig(t)
	r.SetGateway(fake.Gateway{Heartbeat: 200 * time.Millisecond})
	r.receive(r.open())
	r.Await("heartbeats", func() bool { return r.Beats() >= 2 })
	r.awaitHealthy()
	before := len(r.Attempts())
	r.SetGateway(fake.Gateway{NoAcks: true})
	r.awaitTrouble("heartbeat")
	equal(t, "it resumed", r.AwaitAttempts(before + 1)[before].Resume, true)
}

func TestGatewaysRequestsAreObeyed(t *testing.T) {
	r := newRig(t)
	r.SetGateway(fake.Gateway{Heartbeat: 1000 * time.Hour})
	r.receive(r.open())
	r.awaitHealthy()
	r.Signal(opHeartbeat, nil)
	r.Await("a heartbeat", func() bool { return r.Beats() == 1 })
	for i, step := range []struct {
		do     func()
		resume bool
	}{
		{func() { r.Signal(opReconnect, nil) }, true},
		{func() { r.Signal(opInvalidSession, true) }, true},
		{func() { r.Signal(opInvalidSession, false) }, false},
		{func() { r.Disconnect(4009) }, false},
	} {
		step.do()
		equal(t, "resume in step "+strconv.Itoa(i), r.AwaitAttempts(i + 2)[i+1].Resume, step.resume)
		r.Write(fake.Direct(ann, "hi"))
		r.awaitOffered(i + 1)
	}
}

func TestFatalCloseEndsTheRetriesAndNamesTheFix(t *testing.T) {
	for code, fix := range map[int]string{4004: "THE_TOKEN", 4010: "sharding", 4011: "sharding", 4012: "api_url", 4013: "intents", 4014: "Message Content Intent"} {
		t.Run(strconv.Itoa(code), func(t *testing.T) {
			r := newRig(t)
			r.SetGateway(fake.Gateway{CloseIdentify: code})
			_, ended := r.receive(r.open())
			if err := <-ended; err == nil || !strings.Contains(err.Error(), fix) {
				t.Fatalf("got %v, want %q", err, fix)
			}
			equal(t, "attempts", len(r.Attempts()), 1)
		})
	}
}

func TestRestartResumesBeforeWhatWasNotStored(t *testing.T) {
	r := newRig(t)
	stop, _ := r.receive(r.open())
	r.Write(fake.Direct(ann, "stored"))
	r.awaitOffered(1)
	r.with(func() { r.failing = true })
	r.Write(fake.Direct(ann, "not stored"))
	r.Write(fake.InChannel(room, ann, r.RoleMention()+" behind it"))
	r.awaitTrouble("the database is away")
	r.until("a save", func() bool { return strings.Contains(string(r.saved), `"seq":3`) })
	stop()
	r.AwaitConnected(false)
	r.with(func() { r.failing = false })
	r.receive(r.open())
	all := r.awaitOffered(3)
	equal(t, "the messages", all[1].Text+", "+all[2].Text, "not stored, behind it")
	equal(t, "the bot's role is remembered", all[2].Addressed, true)
	equal(t, "identifies", r.Identifies(), 1)
}

func TestSlowStoreIsNotTakenForADeadSocket(t *testing.T) {
	r := newRig(t)
	r.SetGateway(fake.Gateway{Heartbeat: 200 * time.Millisecond})
	r.failing = true
	r.receive(r.open())
	r.Write(fake.Direct(ann, "patient"))
	r.until("a refusal", func() bool { return r.refusals > 0 })
	before := r.Beats()
	r.Await("heartbeats meanwhile", func() bool { return r.Beats() >= before+4 })
	r.with(func() { r.failing = false })
	equal(t, "the message", r.awaitOffered(1)[0].Text, "patient")
}

func TestNewTokenBeginsANewSession(t *testing.T) {
	r := newRig(t)
	stop, _ := r.receive(r.open())
	r.awaitHealthy()
	stop()
	r.token = fake.Token("100", "second")
	r.AddBot(r.token)
	r.receive(r.open())
	equal(t, "it resumed", r.AwaitAttempts(2)[1].Resume, false)
	var saved state
	r.with(func() { must(t, json.Unmarshal(r.saved, &saved)) })
	equal(t, "identifies counted", saved.Budget.Count, 2)
}

func TestSpentSessionLimitIsWaitedOut(t *testing.T) {
	r := newRig(t)
	r.SetGateway(fake.Gateway{SpentFor: 500 * time.Millisecond})
	r.receive(r.open())
	r.awaitTrouble("daily limit")
	r.SetGateway(fake.Gateway{})
	waited := r.AwaitAttempts(1)[0].At.Sub(r.Calls(fake.GetGateway)[0].At)
	equal(t, "it waited", waited >= 500*time.Millisecond, true)
}

func TestCountOfIdentifiesOutlastsARestart(t *testing.T) {
	r := newRig(t)
	r.saved, _ = json.Marshal(state{Budget: budget{Bot: "100", Since: time.Now(), Last: time.Now(), Count: freeIdentifies}})
	r.receive(r.open())
	r.awaitTrouble("100 Discord sessions")
	equal(t, "attempts", len(r.Attempts()), 0)
}

func TestCrashLoopStaysWithinDiscordsBudget(t *testing.T) {
	var spent budget
	var times []time.Time
	for now := time.Unix(1e9, 0); len(times) < 5000; times = append(times, now) {
		now = now.Add(time.Millisecond + spent.wait(now, false))
		spent.spend(now)
	}
	for i := range times[700:] {
		if span := times[i+700].Sub(times[i]); span < 24*time.Hour {
			t.Fatalf("700 identifies in %s", span)
		}
	}
}
