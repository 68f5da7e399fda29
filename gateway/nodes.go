package gateway

import (
	"context"

	"bulkhead/internal/cluster"
	"bulkhead/internal/fault"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// Any node stores a profile's messages and deliveries. These signals have its holder run them.
const (
	topicMessage  = "message"
	topicStop     = "stop"
	topicDelivery = "delivery"
	topicClaims   = "claims" // a bot token was given up
)

type stopSignal struct {
	Session string
	Message int64
}

type deliverySignal struct {
	Platform, Chat string
	Rows           int
}

func (t *tenant) held() bool { return t.scope.Held() }

// hasMoved reports whether this node has lost the profile since the tenant was made.
func (t *tenant) hasMoved() bool { return t.scope.Epoch() != profiles.Elsewhere && !t.held() }

// holder returns the tenant of ctx's profile if that is held here.
func (g *Gateway) holder(ctx context.Context) *tenant {
	if profiles.HeldIn(ctx) {
		if t, err := g.tenants.Get(ctx); err == nil && t.held() {
			return t
		}
	}
	return nil
}

func (t *tenant) signal(topic string, data any) { t.options.Node.Send(topic, t.scope.ID(), data) }

// wakeSession counts a stored message that no limit holds back.
func (t *tenant) wakeSession(session string) {
	if t.held() {
		t.scheduler.add(t.queue, session)
	} else {
		t.signal(topicMessage, session)
	}
}

// stopTurn cancels the turn of a message that is marked as stopped.
func (t *tenant) stopTurn(session string, message int64) {
	if t.held() {
		t.scheduler.stop(t.queue, session, message)
	} else {
		t.signal(topicStop, stopSignal{session, message})
	}
}

// atHolder has handle hear a topic's signals on the node that holds their profile. One that gains it later finds the work stored.
func atHolder[T any](g *Gateway, topic string, handle func(t *tenant, data T)) {
	cluster.Listen(g.options.Node, topic, func(ctx context.Context, _ string, data T) {
		if t := g.holder(ctx); t != nil {
			handle(t, data)
		}
	})
}

func (g *Gateway) listenToNodes() {
	atHolder(g, topicMessage, func(t *tenant, session string) { g.scheduler.add(t.queue, session) })
	atHolder(g, topicStop, func(t *tenant, s stopSignal) { g.scheduler.stop(t.queue, s.Session, s.Message) })
	atHolder(g, topicDelivery, func(t *tenant, s deliverySignal) {
		if c := t.channel(s.Platform); c != nil {
			c.wakeLane(s.Chat, s.Rows)
		}
	})
	g.options.Node.On(topicClaims, func(context.Context, cluster.Signal) { g.retryRefusedClaims() })
	g.options.Node.Answer(topicStatus, g.answerStatus)
}

// CatchUp does what the signals that may have been lost would have caused.
func (g *Gateway) CatchUp(ctx context.Context) error {
	g.retryRefusedClaims()
	g.options.Node.Send(topicWhoWatches, "", nil)
	for _, w := range g.allWatchers() {
		w.moved()
	}
	return g.restore(ctx)
}

// queueDepths returns how many unanswered messages a session has, and its whole profile.
func (t *tenant) queueDepths(tx *store.Tx, session string) (inSession, inProfile int, err error) {
	if t.held() {
		inProfile, _ = t.scheduler.load(t.queue)
		return t.scheduler.sessionDepth(t.queue, session), inProfile, nil
	}
	err = tx.Get(`SELECT count(CASE WHEN session_id = $2 THEN 1 END), count(*) FROM inbox WHERE profile_id = $1 AND state = 'open'`,
		store.Args{session}, &inSession, &inProfile)
	return inSession, inProfile, err
}

// roomElsewhere is what the holder's scheduler would say of one more message.
func (t *tenant) roomElsewhere(tx *store.Tx, session string, limits profiles.Limits) error {
	inSession, inProfile, err := t.queueDepths(tx, session)
	if err != nil {
		return err
	}
	return checkRoom(inSession, inProfile, limits)
}

func checkRoom(inSession, inProfile int, limits profiles.Limits) error {
	switch {
	case inProfile >= limits.Queued:
		return fault.New(fault.TooMany, "queue_full", "this profile has its limit of %d messages waiting (limits.queued); send again when some are answered", limits.Queued)
	case inSession >= limits.QueuedPerSession:
		return fault.New(fault.TooMany, "queue_full", "this session has its limit of %d messages waiting (limits.queued_per_session); send again when some are answered", limits.QueuedPerSession)
	}
	return nil
}
