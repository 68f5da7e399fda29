// Package audit records changes and refusals. It holds names, never values or messages.
package audit

import (
	"context"
	"log/slog"
	"maps"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"bulkhead/internal/metrics"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// Outcome is how an action ended.
type Outcome string

// The outcomes of an entry.
const (
	Started Outcome = "started" // it is under way, or was cut short
	Done    Outcome = "done"
	Refused Outcome = "refused"
	Failed  Outcome = "failed"
)

// Entry is one line of the log.
type Entry struct {
	ID        int64     `json:"seq"`
	At        time.Time `json:"at"`
	Actor     string    `json:"actor" doc:"token:ID, a platform's user, config or anonymous"`
	Action    string    `json:"action"`
	ProfileID string    `json:"profile_id,omitempty"`
	Profile   string    `json:"profile,omitempty"`
	Target    string    `json:"target,omitempty"`
	Outcome   Outcome   `json:"outcome"`
	Code      string    `json:"code,omitempty" doc:"Why it was refused or failed"`
	Address   string    `json:"address,omitempty" doc:"The IP address of a client that was refused access"`
}

// Anyone can cause refusals, so each source may record only so many. The metric counts them all.
const (
	refusalBurst      = 1000
	refusalsPerSecond = 1
	maxField          = 256
)

// Log is the audit log.
type Log struct {
	db      *store.DB
	metrics *metrics.Metrics
	log     *slog.Logger
	scrub   func(context.Context, string) string

	mu         sync.Mutex
	allowances map[string]*rate.Limiter // by source
}

// New returns the audit log in db. Scrub removes secrets from what callers have typed into names.
func New(db *store.DB, m *metrics.Metrics, log *slog.Logger, scrub func(context.Context, string) string) *Log {
	return &Log{db: db, metrics: m, log: log, scrub: scrub, allowances: map[string]*rate.Limiter{}}
}

// clean leaves a real profile's name alone, or a secret of the same text would hide its entries.
func (l *Log) clean(ctx context.Context, e *Entry) {
	if e.Target = l.field(ctx, e.Target); e.ProfileID == "" {
		e.Profile = l.field(ctx, e.Profile)
	}
}

func (l *Log) field(ctx context.Context, text string) string {
	text = l.scrub(ctx, text)
	return text[:min(len(text), maxField)]
}

func (l *Log) add(tx *store.Tx, e *Entry) error {
	return tx.Get(`INSERT INTO audit (at, actor, action, profile_id, profile, target, outcome, code, address) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) RETURNING id`,
		store.Args{time.Now(), e.Actor, e.Action, e.ProfileID, e.Profile, e.Target, string(e.Outcome), e.Code, e.Address}, &e.ID)
}

// Record stores entries and sets their ids. Record a change as Started before making it, and make
// none if that fails, so that no change goes unrecorded.
func (l *Log) Record(ctx context.Context, entries ...*Entry) error {
	for _, e := range entries {
		l.clean(ctx, e)
	}
	return l.db.WriteAll(ctx, func(tx *store.Tx) error {
		for _, e := range entries {
			if err := l.add(tx, e); err != nil {
				return err
			}
		}
		return nil
	})
}

// RecordIn is Record for an entry of tx's profile, in that transaction.
func (l *Log) RecordIn(ctx context.Context, tx *store.Tx, e *Entry) error {
	e.Target = l.field(ctx, e.Target)
	return tx.Get(`INSERT INTO audit (profile_id, profile, at, actor, action, target, outcome, code) VALUES ($1, $2, $3, $4, $5, $6, $7, $8) RETURNING id`,
		store.Args{profiles.NameIn(ctx), time.Now(), e.Actor, e.Action, e.Target, string(e.Outcome), e.Code}, &e.ID)
}

// FinishIn stores the outcome of an entry from RecordIn.
func FinishIn(tx *store.Tx, id int64, outcome Outcome, code string) error {
	_, err := tx.Exec(`UPDATE audit SET outcome = $3, code = $4 WHERE profile_id = $1 AND id = $2`, id, string(outcome), code)
	return err
}

// RecordApplied stores what a file of documents did to each profile.
func (l *Log) RecordApplied(ctx context.Context, actor string, results []profiles.Applied) {
	var entries []*Entry
	for _, result := range results {
		entry := &Entry{Actor: actor, Action: "profile.put", ProfileID: result.ID, Profile: result.Name, Target: string(result.Outcome), Outcome: Done}
		if result.Outcome == profiles.Refused {
			entry.Target, entry.Outcome, entry.Code = "", Refused, "invalid_document"
		}
		if result.Outcome != profiles.Unchanged {
			entries = append(entries, entry)
		}
	}
	if err := l.Record(ctx, entries...); err != nil {
		l.log.ErrorContext(ctx, "cannot record applied documents in the audit log", "error", err)
	}
}

// announce puts an entry in the server's log, under its profile even where ctx has no scope.
func (l *Log) announce(ctx context.Context, level slog.Level, message string, e *Entry) {
	attrs := []slog.Attr{slog.String("actor", e.Actor), slog.String("action", e.Action), slog.String("outcome", string(e.Outcome))}
	if e.Target != "" {
		attrs = append(attrs, slog.String("target", e.Target))
	}
	if e.Code != "" {
		attrs = append(attrs, slog.String("code", e.Code))
	}
	if e.Address != "" {
		attrs = append(attrs, slog.String("address", e.Address))
	}
	if e.ProfileID != "" && profiles.NameIn(ctx) == "" {
		attrs = append(attrs, slog.String("profile", e.Profile))
	}
	l.log.LogAttrs(ctx, level, message, attrs...)
}

// Finish logs and stores the outcome of a recorded entry, and what has since been learnt of its subject.
func (l *Log) Finish(ctx context.Context, e *Entry) {
	l.clean(ctx, e)
	l.announce(ctx, slog.LevelInfo, "a change was asked for", e)
	err := l.db.WriteAll(ctx, func(tx *store.Tx) error {
		_, err := tx.Exec(`UPDATE audit SET profile_id = $2, profile = $3, target = $4, outcome = $5, code = $6 WHERE id = $1`,
			e.ID, e.ProfileID, e.Profile, e.Target, string(e.Outcome), e.Code)
		return err
	})
	if err != nil {
		l.log.ErrorContext(ctx, "cannot record an outcome in the audit log", "action", e.Action, "error", err)
	}
}

// Refuse counts a refusal and, within its source's allowance, logs and records it.
func (l *Log) Refuse(ctx context.Context, source string, e Entry) {
	l.metrics.Refusals.WithLabelValues(e.Code).Inc()
	if !l.allow(source) {
		return
	}
	e.Outcome = Refused
	l.announce(ctx, slog.LevelWarn, "refused", &e)
	if err := l.Record(ctx, &e); err != nil {
		l.log.ErrorContext(ctx, "cannot record a refusal in the audit log", "action", e.Action, "error", err)
	}
}

func (l *Log) allow(source string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.allowances[source] == nil {
		maps.DeleteFunc(l.allowances, func(_ string, a *rate.Limiter) bool { return a.Tokens() >= refusalBurst })
		l.allowances[source] = rate.NewLimiter(refusalsPerSecond, refusalBurst)
	}
	return l.allowances[source].Allow()
}

// List returns up to limit entries, newest first, from before the given id (0: from the newest).
// An empty profile means all, and an empty profileID all that have had the name.
func (l *Log) List(ctx context.Context, profile, profileID string, before int64, limit int) ([]Entry, error) {
	if before == 0 {
		before = math.MaxInt64
	}
	query, args := `SELECT id, at, actor, action, profile_id, profile, target, outcome, code, address FROM audit WHERE id < $1`, store.Args{before, limit}
	if profile != "" {
		query, args = query+` AND profile = $3 AND ($4 = '' OR profile_id = $4)`, append(args, profile, profileID)
	}
	return store.Collect(l.db.ReadAll(ctx), query+` ORDER BY id DESC LIMIT $2`, args, func(e *Entry) []any {
		return []any{&e.ID, &e.At, &e.Actor, &e.Action, &e.ProfileID, &e.Profile, &e.Target, &e.Outcome, &e.Code, &e.Address}
	})
}
