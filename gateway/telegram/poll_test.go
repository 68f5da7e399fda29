package telegram

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/channel"
	fake "bulkhead/internal/fake/telegram"
	"bulkhead/profiles"
)

func (r *rig) failAll(method string, fault *fake.Fault) {
	r.remote.Intercept(func(call fake.Call) *fake.Fault {
		if call.Method == method {
			return fault
		}
		return nil
	})
}

func TestBacklogArrivesInOrderPastAWebhookAndJunk(t *testing.T) {
	r := newRig(t, fake.Start(t))
	r.remote.SetWebhook(fake.Webhook{URL: "https://old.example/hook"})
	want := strings.Fields("1 2 3 4 5 6")
	for _, text := range want {
		r.remote.Queue(fake.Private(person, text))
		r.remote.QueueRaw(fake.Object{"message": fake.Object{"chat": "not an object"}})
		r.remote.QueueRaw(fake.Object{"future_kind": true})
	}
	r.receive()
	r.remote.AwaitConfirmed()
	r.wantTexts(want...)
	r.wantHealth("up")
	for _, call := range r.remote.Calls("getUpdates") {
		if call.Params["allowed_updates"] != `["message","edited_message","callback_query"]` {
			t.Errorf("polled with %v", call.Params)
		}
	}
}

func TestNothingIsConfirmedUntilStored(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.storeErr = errors.New("disk full")
		r.remote.Queue(fake.Private(person, "keep me"))
		r.receive()
		time.Sleep(time.Minute)
		if polls := len(r.remote.Calls("getUpdates")); r.remote.Pending() != 1 || polls > 25 {
			t.Fatalf("%d pending after %d polls", r.remote.Pending(), polls)
		}
		r.locked(func() { r.storeErr = nil })
		r.remote.AwaitConfirmed()
		r.wantTexts("keep me")
		r.wantHealth("up down up")
	})
}

func TestUpdateIDsMayRestartLower(t *testing.T) {
	simulate(t, func(_ *testing.T, r *rig) {
		r.remote.RestartUpdateIDs(9000)
		r.remote.Queue(fake.Private(person, "before"))
		r.receive()
		time.Sleep(2 * time.Minute)
		r.remote.RestartUpdateIDs(5)
		r.remote.Queue(fake.Private(person, "after"))
		r.remote.AwaitConfirmed()
		r.wantTexts("before", "after")
	})
}

func TestOversizedBatchIsTakenOneByOne(t *testing.T) {
	simulate(t, func(_ *testing.T, r *rig) {
		for _, text := range []string{"a", "b"} {
			r.remote.Queue(fake.Message{Chat: person, From: person, Text: text, Fields: fake.Object{"filler": strings.Repeat("x", maxAnswer/2)}})
		}
		r.receive()
		r.remote.AwaitConfirmed()
		r.wantTexts("a", "b")
	})
}

func TestInstantAnswersCauseNoHotLoop(t *testing.T) {
	for _, result := range []string{`[]`, `[17]`, `[{"update_id":4}]`} {
		simulate(t, func(t *testing.T, r *rig) {
			r.failAll("getUpdates", &fake.Fault{Status: http.StatusOK, Page: `{"ok":true,"result":` + result + `}`})
			r.receive()
			time.Sleep(10 * time.Second)
			if polls := len(r.remote.Calls("getUpdates")); polls < 10 || polls > 25 {
				t.Errorf("%s: %d polls in 10 s", result, polls)
			}
		})
	}
}

func TestPollingOutlastsTrouble(t *testing.T) {
	for name, c := range map[string]struct {
		method   string
		fault    *fake.Fault
		recovery time.Duration
		health   string
	}{
		"conflict":      {"getUpdates", fake.Conflict(), 14 * time.Second, "up down"},
		"rival webhook": {"getUpdates", fake.Refusal(409, "Conflict: can't use getUpdates method while webhook is active"), 14 * time.Second, "up down"},
		"502":           {"getUpdates", fake.BadGateway(), 6 * time.Second, "up down"},
		"proxy 404":     {"getUpdates", &fake.Fault{Status: 404, Page: "no route"}, 6 * time.Second, "up down"},
		"at the start":  {"getMe", fake.BadGateway(), 6 * time.Second, "down"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, r *rig) {
				r.failAll(c.method, c.fault)
				r.receive()
				time.Sleep(10 * time.Minute)
				r.wantHealth(c.health)
				if calls := len(r.remote.Calls(c.method)); calls > 170 {
					t.Errorf("%d calls in 10 minutes", calls)
				}
				r.remote.Intercept(nil)
				time.Sleep(c.recovery)
				r.wantHealth(c.health + " up")
				r.remote.Queue(fake.Private(person, "back"))
				r.remote.AwaitConfirmed()
				r.wantTexts("back")
				if r.remote.Conflicts() != 0 {
					t.Error("two polls were open at once")
				}
			})
		})
	}
}

func TestARivalPollerStaysReported(t *testing.T) {
	// A rival slower than the first calm is mistaken for gone, once.
	for pause, want := range map[time.Duration]string{5 * time.Second: "up down", 40 * time.Second: "up down up down"} {
		simulate(t, func(t *testing.T, r *rig) {
			r.receive()
			rival := &poller{bot: r.open(profiles.Telegram{}, "")}
			for end := time.Now().Add(time.Hour); time.Now().Before(end); {
				time.Sleep(pause)
				_, err := rival.fetch(t.Context(), longPoll)
				wantError(t, err, "409")
			}
			r.wantHealth(want)
			r.locked(func() { wantError(t, r.reports[len(r.reports)-1], "another program is using this bot token") })
			time.Sleep(2 * time.Minute)
			r.wantHealth(want + " up")
		})
	}
}

func TestASecondReceiveWaitsItsTurn(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.receive()
		r.remote.AwaitPolling(true)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := r.bot.Receive(ctx, r); err != nil || r.remote.Conflicts() != 0 {
			t.Errorf("%v, %d conflicts", err, r.remote.Conflicts())
		}
	})
}

func TestPollWaitsOutA429(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.remote.FailNext("getUpdates", fake.TooManyRequests(1000))
		r.receive()
		polls := r.remote.AwaitCalls("getUpdates", 2)
		if gap := polls[1].At.Sub(polls[0].At); gap != 1000*time.Second {
			t.Errorf("waited %s", gap)
		}
	})
}

func TestTokenChanges(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		ended := r.receive()
		r.remote.AwaitPolling(true)
		r.server.AddBot("100:hidden-next")
		r.setSecret("TOKEN", "100:hidden-next")
		r.server.Revoke(testToken)
		r.remote.Queue(fake.Private(person, "rotated"))
		r.remote.AwaitConfirmed()
		r.wantTexts("rotated")
		r.wantHealth("up")

		r.server.Revoke("100:hidden-next")
		wantError(t, <-ended, "set the secret TOKEN")

		stranger := r.server.AddBot("300:hidden-other")
		r.setSecret("TOKEN", "300:hidden-other")
		wantError(t, <-r.receive(), "a token of bot 300")
		r.wantVerdict(channel.Address{Chat: "1001"}, channel.BadToken, 0)
		r.bot.Type(t.Context(), channel.Address{Chat: "1001"})
		if calls := stranger.Calls(""); len(calls) != 0 {
			t.Errorf("the other bot was called: %v", calls)
		}
	})
}

func TestUnknownTokenPathEndsReceive(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.failAll("getMe", fake.Refusal(http.StatusNotFound, "Not Found: /bot"+testToken+"/getMe"))
		wantError(t, <-r.receive(), "api_url")
	})
}

func TestASilentServerIsGivenUpOn(t *testing.T) {
	simulate(t, func(_ *testing.T, r *rig) {
		r.remote.FailNext("getUpdates", fake.BlockUntil(make(chan struct{})))
		r.remote.Queue(fake.Private(person, "late"))
		r.receive()
		r.remote.AwaitConfirmed()
		r.wantTexts("late")
		r.wantHealth("up down up")
	})
}
