package slack

import (
	"maps"
	"sync"
	"time"
)

const memoSize = 512

// memo saves calls. It holds the latest entries only, so nothing may depend on finding one.
type memo struct {
	mu           sync.Mutex
	newer, older map[string]string
}

func (m *memo) get(key string) (value string, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if value, found = m.newer[key]; !found {
		value, found = m.older[key]
	}
	return value, found
}

func (m *memo) has(key string) bool {
	_, found := m.get(key)
	return found
}

func (m *memo) put(key, value string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.newer == nil || len(m.newer) >= memoSize {
		m.newer, m.older = map[string]string{}, m.newer
	}
	m.newer[key] = value
}

// deadlines keeps a moment for each key until it has passed.
type deadlines struct {
	mu    sync.Mutex
	until map[string]time.Time
}

func (d *deadlines) left(key string) time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	return max(time.Until(d.until[key]), 0)
}

// extend makes the key last at least that long, and returns how many keys are in force.
func (d *deadlines) extend(key string, by time.Duration) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	if end := time.Now().Add(by); end.After(d.until[key]) {
		d.set(key, end)
	}
	return len(d.until)
}

// take books a span after those booked before, and returns the wait until it begins.
func (d *deadlines) take(key string, span time.Duration) time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	wait := max(time.Until(d.until[key]), 0)
	d.set(key, time.Now().Add(wait+span))
	return wait
}

// takeFree is take if that would begin at once.
func (d *deadlines) takeFree(key string, span time.Duration) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	free := time.Until(d.until[key]) <= 0
	if free {
		d.set(key, time.Now().Add(span))
	}
	return free
}

func (d *deadlines) set(key string, end time.Time) {
	if d.until == nil {
		d.until = map[string]time.Time{}
	}
	now := time.Now()
	maps.DeleteFunc(d.until, func(_ string, end time.Time) bool { return !end.After(now) })
	d.until[key] = end
}
