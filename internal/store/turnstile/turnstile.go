// Package turnstile shares the database's writes out between profiles. Every step of a turn ends in a write,
// so this shares out the CPU too: the work of a profile that floods the server waits here, and not ahead of others'.
package turnstile

import (
	"maps"
	"sync"
	"time"
)

const (
	// width is how many writes a profile may have under way in company. One that asks for more is crowded.
	width = 8
	// crowdedFor is how long that lasts, since a flood comes in waves. Each further wait adds a little, so only a steady stream keeps it up.
	crowdedFor, addedByWait = 100 * time.Millisecond, 2 * time.Millisecond
	// In company, a crowded profile may have as many writes under way as make this many a second for each core, from one up to width.
	// That leaves the cores time to spare.
	crowdedRate = 500
	// company is how long that lasts after one profile's write has followed another's.
	company = time.Minute
	// A head start keeps crowded profiles back during a lone write and after it, since the next of its turn often follows at once.
	// It is twice as long as such writes take, within these bounds.
	minHeadStart, maxHeadStart = 3 * time.Millisecond, 200 * time.Millisecond
	// Head starts take no more than a third of the time, after a first burst of this many.
	timePerPause = 3
	burst        = 10
)

// Turnstile holds no write back while one profile has the server to itself, or none is crowded.
type Turnstile struct {
	Cores int

	mu    sync.Mutex
	lanes map[string]*lane // of the profiles that have a write here

	crowded map[string]time.Time // until when

	latest       string // the profile that wrote last
	companyUntil time.Time

	writeTime   time.Duration // a moving average
	loneTime    time.Duration // likewise, of lone writes
	pausedUntil time.Time
	repaidAt    time.Time // when the pauses so far will have been made up for
}

type lane struct {
	passed int             // writes under way
	queue  []chan struct{} // each is closed when its write may pass
}

// Pass runs a write of the profile with that id in its turn, and one of no profile at once. The write must not wait for another.
func (t *Turnstile) Pass(profile string, write func() error) error {
	if profile == "" {
		return write()
	}
	l, lone, turn := t.arrive(profile)
	if turn != nil {
		<-turn
		for pause := t.pause(); pause > 0; pause = t.pause() {
			time.Sleep(pause)
		}
	}
	defer t.leave(profile, l, lone, time.Now())
	return write()
}

func (t *Turnstile) pause() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Until(t.pausedUntil)
}

// arrive returns no turn to a write that need not wait.
func (t *Turnstile) arrive(profile string) (l *lane, lone bool, turn chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if profile != t.latest && t.latest != "" {
		t.companyUntil = now.Add(company)
	}
	t.latest = profile
	if t.lanes == nil {
		t.lanes, t.crowded = map[string]*lane{}, map[string]time.Time{}
	}
	if l = t.lanes[profile]; l == nil {
		l = &lane{}
		t.lanes[profile] = l
	}
	if len(l.queue) == 0 && !now.Before(t.crowded[profile]) && (l.passed < width || now.After(t.companyUntil)) {
		if lone = l.passed == 0; lone {
			t.giveHeadStart()
		}
		l.passed++
		return l, lone, nil
	}
	turn = make(chan struct{})
	l.queue = append(l.queue, turn)
	t.admit(l)
	switch {
	case len(l.queue) == 0:
	case l.passed+len(l.queue) > width:
		t.crowded[profile] = now.Add(crowdedFor)
	default:
		t.crowded[profile] = now.Add(min(max(t.crowded[profile].Sub(now), 0)+addedByWait, crowdedFor))
	}
	return l, false, turn
}

// Width is how many writes the profile with that id may have under way in company now.
func (t *Turnstile) Width(profile string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Now().Before(t.crowded[profile]) {
		return t.crowdedWidth()
	}
	return width
}

func (t *Turnstile) crowdedWidth() int {
	return min(max(int(t.writeTime.Seconds()*crowdedRate*float64(t.Cores)), 1), width)
}

// admit lets as many of a crowded profile's writes pass as it has room for.
func (t *Turnstile) admit(l *lane) {
	for ; len(l.queue) > 0 && (l.passed < t.crowdedWidth() || time.Now().After(t.companyUntil)); l.passed++ {
		close(l.queue[0])
		l.queue = l.queue[1:]
	}
}

func (t *Turnstile) leave(profile string, l *lane, lone bool, began time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	took := min(time.Since(began), maxHeadStart)
	t.writeTime += (took - t.writeTime) / 8
	if lone && l.passed == 1 {
		t.loneTime += (took - t.loneTime) / 8
		t.giveHeadStart()
	}
	l.passed--
	if t.admit(l); l.passed == 0 {
		delete(t.lanes, profile)
	}
}

// giveHeadStart does nothing if no other profile is writing and none is crowded, or too much time has gone to head starts.
func (t *Turnstile) giveHeadStart() {
	now := time.Now()
	maps.DeleteFunc(t.crowded, func(_ string, until time.Time) bool { return !now.Before(until) })
	if len(t.lanes) == 1 && len(t.crowded) == 0 {
		return
	}
	headStart := min(max(2*t.loneTime, minHeadStart), maxHeadStart)
	added := headStart - max(0, t.pausedUntil.Sub(now))
	if owed := max(0, t.repaidAt.Sub(now)) + added*timePerPause; added > 0 && owed <= burst*headStart*timePerPause {
		t.pausedUntil, t.repaidAt = now.Add(headStart), now.Add(owed)
	}
}
