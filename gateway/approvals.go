package gateway

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/agent"
	"bulkhead/internal/approvals"
	"bulkhead/internal/audit"
	"bulkhead/internal/channel"
	"bulkhead/internal/fault"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// asker is the agent.Asker of one message's turn.
type asker struct {
	*tenant
	line    *line
	message *message
}

func (t *tenant) askerFor(l *line, m *message) agent.Asker { return asker{t, l, m} }

func (a asker) Announce(ctx context.Context, request *approvals.Approval) (func(*store.Tx) error, error) {
	m := a.message
	var notices []*outgoing
	var through *chatChannel
	if m.Origin != nil {
		through = a.channelOf(m.Origin)
	}
	switch {
	case m.Unattended:
		return nil, agent.NobodyToAsk("the message was sent as unattended")
	case m.Role != profiles.Owner:
		var err error
		textOn := func(c *chatChannel) string { return c.requestText(request, " for "+codeSpan(m.person)) }
		if notices, err = a.composeForEach(ctx, textOn, (*chatChannel).ownersChats); err != nil {
			return nil, err
		}
		if len(notices) == 0 {
			return nil, agent.NobodyToAsk("this profile has no chat in which to reach an owner")
		}
	case through != nil:
		notices = append(notices, through.compose(*m.Origin, through.requestText(request, "")))
	case m.Origin != nil: // an owner's API client has none, and follows the session instead
		return nil, agent.NobodyToAsk("the bot that received the message is gone")
	}
	showing := len(notices)
	for _, notice := range notices {
		request.Chats = append(request.Chats, chatOf(notice.to))
		notice.withButtons(approvalButtons(request.ID)...)
	}
	if m.Role != profiles.Owner && through != nil {
		notices = append(notices, through.compose(*m.Origin, "This needs approval, so I am waiting for an owner."))
	}
	return func(tx *store.Tx) error {
		for _, notice := range notices {
			if err := notice.enqueue(tx); err != nil {
				return err
			}
		}
		for _, notice := range notices[:showing] {
			if _, err := tx.In(notice.channel.ctx).Exec(`UPDATE outbox SET approval_id = $3 WHERE profile_id = $1 AND id = $2`, notice.id, request.ID); err != nil {
				return err
			}
		}
		return a.runningOn(tx, "")
	}, nil
}

// approvalButtons name their request, so that a late press cannot decide another.
func approvalButtons(id string) []channel.Button {
	return []channel.Button{
		{Label: "Approve", Command: "/approve once " + id},
		{Label: "For this session", Command: "/approve session " + id},
		{Label: "Always", Command: "/approve always " + id},
		{Label: "Deny", Command: "/deny " + id},
	}
}

func chatOf(at origin) string { return at.Platform + ":" + at.Chat + ":" + at.Thread }

func codeSpan(name string) string { return "`" + name + "`" }

// requestText needs no longer fence than three backticks, since no line of the subject starts with one.
func (c *chatChannel) requestText(request *approvals.Approval, forWhom string) string {
	return fmt.Sprintf("May I run this with %s%s?\n\n```\n%s```\n\n%s\n\n"+
		c.spell("Answer /approve or /deny within %s. With `/approve session` or `/approve always` I will not ask again about exactly this. Its id is %s."),
		codeSpan(request.Tool), forWhom, approvals.Show(request.Subject), approvals.Explain(request.Reasons),
		spoken(request.ExpiresAt.Sub(request.CreatedAt)), codeSpan(request.ID))
}

func spoken(d time.Duration) string {
	switch {
	case d >= 2*time.Hour:
		return fmt.Sprintf("%d hours", d/time.Hour)
	case d >= 2*time.Minute:
		return fmt.Sprintf("%d minutes", d/time.Minute)
	}
	return fmt.Sprintf("%d s", d/time.Second)
}

// runningOn is empty while the turn waits, since a crash then is not its doing.
func (a asker) runningOn(tx *store.Tx, node string) error {
	_, err := tx.Exec(`UPDATE inbox SET running_on = $3 WHERE profile_id = $1 AND id = $2`, a.message.id, node)
	return err
}

func (a asker) StepAside(ctx context.Context, wait func() error) error {
	db := a.options.DB
	// Announce has done this, but not for a turn that takes its wait up again.
	if err := db.Persist(ctx, func(tx *store.Tx) error { return a.runningOn(tx, "") }); err != nil {
		return err
	}
	a.scheduler.stepAside(a.queue, a.line)
	if err := wait(); err != nil {
		return err
	}
	if err := a.scheduler.rejoin(ctx, a.queue, a.line); err != nil {
		return err
	}
	return db.Persist(ctx, func(tx *store.Tx) error { return a.runningOn(tx, db.Node()) })
}

// endApprovals goes in the commit that stores a turn's outcome.
func (t *tenant) endApprovals(ctx context.Context, tx *store.Tx, m *message, outcome sessions.Event) error {
	switch {
	case outcome.Kind == sessions.Reset:
		return approvals.RevokeInSession(tx, m.session)
	case outcome.Seq == m.messageSeq+1: // it called no tool
		return nil
	}
	return t.options.Approvals.Cancel(ctx, tx, m.session)
}

func (b *batch) approveCommand(tx *store.Tx, a arrival) (string, error) {
	decision, words := approvals.Once, strings.Fields(strings.ToLower(a.Text))[1:]
	if i := slices.IndexFunc(words, func(word string) bool { return approvals.Decision(word).Allows() }); i >= 0 {
		decision = approvals.Decision(words[i])
		words = slices.Delete(words, i, i+1)
	}
	return b.decide(tx, a, decision, words)
}

func (b *batch) denyCommand(tx *store.Tx, a arrival) (string, error) {
	return b.decide(tx, a, approvals.Deny, strings.Fields(strings.ToLower(a.Text))[1:])
}

func (b *batch) decide(tx *store.Tx, a arrival, decision approvals.Decision, words []string) (string, error) {
	var decided approvals.Approval
	id, err := b.deciderOf(tx, a).meant(words)
	if err == nil {
		decided, err = b.options.Approvals.Decide(b.ctx, tx, a.person, id, decision)
	}
	if refusal := fault.As(err); refusal != nil {
		b.audited = append(b.audited, audit.Entry{Actor: a.person.ID, Action: "approval.decide", Target: decided.ID, Code: refusal.Code})
		return "I did not take that: " + refusal.Message + ".", nil
	}
	return fmt.Sprintf("Request %s is %s.", codeSpan(id), decision.Told()), err
}
