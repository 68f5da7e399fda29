// Package fake holds what the fakes in its subpackages share.
package fake

import (
	"sync"
	"time"
)

// Patience is how long a test waits for an event before it fails. Nothing is expected to come near it.
const Patience = 60 * time.Second

// Changes wakes whoever waits for a fake's state. Its zero value is ready.
type Changes struct {
	mu   sync.Mutex
	next chan struct{}
}

// Announce must follow each change.
func (c *Changes) Announce() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next != nil {
		close(c.next)
		c.next = nil
	}
}

// Next is closed at the next change. Take it before looking at the state.
func (c *Changes) Next() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next == nil {
		c.next = make(chan struct{})
	}
	return c.next
}

// Await reports whether done, which is asked after each change, came true within the limit.
func (c *Changes) Await(limit time.Duration, done func() bool) bool {
	deadline := time.NewTimer(limit)
	defer deadline.Stop()
	for changed := c.Next(); !done(); changed = c.Next() {
		select {
		case <-changed:
		case <-deadline.C:
			return false
		}
	}
	return true
}
