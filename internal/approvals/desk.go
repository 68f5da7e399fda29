package approvals

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"bulkhead/internal/audit"
	"bulkhead/internal/cluster"
	"bulkhead/internal/fault"
	"bulkhead/internal/metrics"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

const (
	topicDecided = "decided"
	lookAgain    = 5 * time.Second // in case another node's signal is lost
)

// Desk takes every profile's requests and decisions. Each is audited in the commit that stores it.
type Desk struct {
	db      *store.DB
	node    *cluster.Node
	audit   *audit.Log
	settled *prometheus.CounterVec
	bells   profiles.Local[*sync.Map] // by approval: a channel on which its turn waits
}

// NewDesk makes the desk.
func NewDesk(db *store.DB, node *cluster.Node, log *audit.Log, m *metrics.Metrics) *Desk {
	d := &Desk{db: db, node: node, audit: log, settled: prometheus.NewCounterVec(
		prometheus.CounterOpts{Name: "approvals_total", Help: "Risky calls, by how they were settled."}, []string{"decision"})}
	for _, decision := range []Decision{Once, Session, Always, Deny, Timeout, Cancelled, Covered, Unasked, Unattended} {
		d.settled.WithLabelValues(string(decision))
	}
	m.Register(d.settled)
	d.bells.Build = func(context.Context) (*sync.Map, error) { return &sync.Map{}, nil }
	cluster.Listen(node, topicDecided, func(ctx context.Context, _, id string) {
		if bells, built := d.bells.Built(ctx); built {
			ring(bells, id)
		}
	})
	return d
}

func (d *Desk) record(ctx context.Context, tx *store.Tx, actor string, decision Decision, target string) error {
	tx.OnCommit(d.settled.WithLabelValues(string(decision)).Inc)
	return d.audit.RecordIn(ctx, tx, &audit.Entry{Actor: actor, Action: "approval." + string(decision), Target: target, Outcome: audit.Done})
}

// Note records a call that was settled without a request.
func (d *Desk) Note(ctx context.Context, call Call, decision Decision, target string) error {
	return d.db.Persist(ctx, func(tx *store.Tx) error { return d.record(ctx, tx, call.Person.ID, decision, target) })
}

// Open stores a call's request.
func (d *Desk) Open(ctx context.Context, tx *store.Tx, call Call, a *Approval) error {
	if _, err := tx.Exec(`INSERT INTO approvals (profile_id, id, session_id, step_seq, call_id, digest, tool, subject, reasons, person, holder, chats, created_at, expires_at, decision, decided_by)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, '', '')`, a.ID, call.Session, call.Step, call.ID, call.digest(), call.Tool,
		a.Subject, textList(a.Reasons).String(), call.Person.ID, call.holder(), textList(a.Chats).String(), a.CreatedAt, a.ExpiresAt); err != nil {
		return err
	}
	return d.audit.RecordIn(ctx, tx, &audit.Entry{Actor: call.Person.ID, Action: "approval.request", Target: a.ID, Outcome: audit.Done})
}

// Decide stores an owner's decision, if it is the first. After a fault it has changed nothing.
func (d *Desk) Decide(ctx context.Context, tx *store.Tx, by profiles.Person, id string, decision Decision) (Approval, error) {
	if by.Role != profiles.Owner {
		return Approval{}, ErrOwnersOnly
	}
	if !decision.Allows() && decision != Deny {
		return Approval{}, fault.New(fault.Invalid, "invalid_decision", "a decision is once, session, always or deny")
	}
	first, err := tx.Exec(`UPDATE approvals SET decision = $3, decided_by = $4 WHERE profile_id = $1 AND id = $2 AND decision = '' AND expires_at > $5`,
		id, string(decision), by.ID, time.Now())
	if err != nil {
		return Approval{}, err
	}
	a, err := Get(tx, id)
	if err != nil {
		return a, err
	}
	if first == 0 {
		return a, fault.New(fault.Conflict, "approval_closed", "that request is closed: %s", a.Decision.Told())
	}
	bells, err := d.bells.Get(ctx)
	if err != nil {
		return a, err
	}
	scope, err := profiles.From(ctx)
	if err != nil {
		return a, err
	}
	tx.OnPossibleCommit(func() {
		ring(bells, id)
		d.node.Send(topicDecided, scope.ID(), id)
	})
	if err := grant(tx, a); err != nil {
		return a, err
	}
	return a, d.record(ctx, tx, by.ID, decision, id)
}

// ErrOwnersOnly refuses anyone else's decision, before anything is said of the approval.
var ErrOwnersOnly error = fault.New(fault.Forbidden, "owners_only", "only an owner can approve or deny")

func ring(bells *sync.Map, id string) {
	if bell, waiting := bells.Load(id); waiting {
		select {
		case bell.(chan struct{}) <- struct{}{}:
		default:
		}
	}
}

// Await returns an approval's decision, which is Timeout if none comes by its deadline.
func (d *Desk) Await(ctx context.Context, a *Approval) (Decision, error) {
	bells, err := d.bells.Get(ctx)
	if err != nil {
		return "", err
	}
	bell := make(chan struct{}, 1)
	bells.Store(a.ID, bell)
	defer bells.Delete(a.ID)
	deadline := time.After(time.Until(a.ExpiresAt))
	for {
		var decision Decision
		if err := d.db.Read(ctx).Get(`SELECT decision FROM approvals WHERE profile_id = $1 AND id = $2`, store.Args{a.ID}, &decision); err != nil || decision != "" {
			return decision, err
		}
		select {
		case <-bell:
		case <-time.After(lookAgain):
		case <-deadline:
			if err := d.db.Persist(ctx, func(tx *store.Tx) error { return d.close(ctx, tx, a.ID, Timeout) }); err != nil {
				return "", err
			}
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
}

// close settles an approval that no owner has.
func (d *Desk) close(ctx context.Context, tx *store.Tx, id string, decision Decision) error {
	var person string
	err := tx.Get(`UPDATE approvals SET decision = $3 WHERE profile_id = $1 AND id = $2 AND decision = '' RETURNING person`, store.Args{id, string(decision)}, &person)
	if errors.Is(err, store.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}
	return d.record(ctx, tx, person, decision, id)
}

// Cancel closes what a session's turn leaves pending as it ends.
func (d *Desk) Cancel(ctx context.Context, tx *store.Tx, session string) error {
	left, err := store.Column[string](tx, `SELECT id FROM approvals WHERE profile_id = $1 AND session_id = $2 AND decision = ''`, session)
	for _, id := range left {
		if err == nil {
			err = d.close(ctx, tx, id, Cancelled)
		}
	}
	return err
}
