package gateway

import (
	"context"
	"errors"
	"time"

	"bulkhead/internal/spawn"
)

// lane sends one chat's rows in order. It has a goroutine only while it can make progress.
type lane struct {
	depth   int // rows to send, as far as is known. Only a read that finds no further one ends the lane
	running bool
	woken   bool     // since it was borrowed, or since its last read began
	express *express // its row is marked, so it is dealt with first, with or without a bot
}

// errParked ends a lane's goroutine until the channel has a bot again, or until the next start.
var errParked = errors.New("the lane cannot send now")

func (c *chatChannel) wakeLane(chat string, rows int) {
	if !c.held() {
		c.signal(topicDelivery, deliverySignal{c.platform.Name(), chat, rows})
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lanes[chat] == nil {
		if c.lanes == nil {
			c.lanes = map[string]*lane{}
		}
		c.lanes[chat] = &lane{}
	}
	c.lanes[chat].depth += rows
	c.lanes[chat].woken = true
	c.startLane(chat, c.lanes[chat])
}

// borrowLane keeps a chat that has nothing to send, so that it never has two calls that write to it under way. Any other gives nil.
func (c *chatChannel) borrowLane(chat string) (_ *lane, giveBack func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lanes[chat] != nil {
		return nil, nil
	}
	if c.lanes == nil {
		c.lanes = map[string]*lane{}
	}
	l := &lane{running: true}
	c.lanes[chat] = l
	c.sending.add(1)
	return l, func() {
		defer c.sending.add(-1)
		c.mu.Lock()
		defer c.mu.Unlock()
		if l.running = false; l.woken || l.express != nil {
			c.startLane(chat, l)
		} else {
			delete(c.lanes, chat)
		}
	}
}

// startLane needs c.mu.
func (c *chatChannel) startLane(chat string, l *lane) {
	if l.running || c.bot == nil && l.express == nil || c.options.Offline {
		return
	}
	c.sending.add(1)
	err := spawn.Go(c.ctx, "gateway.sender", func(ctx context.Context) {
		defer c.sending.add(-1)
		c.runLane(ctx, chat, l)
	})
	if l.running = err == nil; err != nil {
		c.sending.add(-1)
	}
}

func (c *chatChannel) runLane(ctx context.Context, chat string, l *lane) {
	for failures := 0; ; {
		c.mu.Lock()
		express := l.express
		l.express, l.woken = nil, l.woken && express != nil // its row was read earlier
		c.mu.Unlock()
		more := false
		err := spawn.Try(func() (err error) {
			if express != nil {
				more, err = express.deliver(ctx)
			} else {
				more, err = c.deliverNext(ctx, chat)
			}
			return err
		})
		if err != nil && !errors.Is(err, errParked) && ctx.Err() == nil {
			c.options.Log.ErrorContext(ctx, "a delivery was interrupted and will go on", "platform", c.platform.Name(), "error", err)
			_ = c.waitUntil(ctx, time.Now().Add(backoff(failures, maxRetryPause)))
			failures++
		}
		c.mu.Lock()
		finished := err == nil && !more && !l.woken
		if finished {
			delete(c.lanes, chat)
		} else if err == nil {
			l.depth, failures = max(0, l.depth-1), 0
		}
		running := !finished && c.bot != nil && ctx.Err() == nil && (err == nil || !c.isDraining())
		l.running = running
		c.mu.Unlock()
		if !running {
			return
		}
	}
}

func (c *chatChannel) backlog(chat string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l := c.lanes[chat]; l != nil {
		return l.depth
	}
	return 0
}

// isHeld reports whether the chat must get no call now, because one of its rows has been told to wait.
func (c *chatChannel) isHeld(ctx context.Context, chat string) bool {
	if c.backlog(chat) == 0 {
		return false
	}
	row, err := nextDelivery(c.options.DB.Read(ctx), c.platform.Name(), chat)
	return err != nil || row != nil && time.Now().Before(row.NotBefore)
}

func (c *chatChannel) waitUntil(ctx context.Context, moment time.Time) error {
	if !time.Now().Before(moment) {
		return nil
	}
	select {
	case <-time.After(time.Until(moment)):
		return nil
	case <-c.draining:
	case <-ctx.Done():
	}
	return errParked
}
