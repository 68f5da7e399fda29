package gateway

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/approvals"
	"bulkhead/internal/fault"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// decider is the sender of an /approve or a /deny.
type decider struct {
	arrival
	tx        *store.Tx
	profileID string
	outbox    *store.Tx // the bot's, which for a routed message is another profile's
	direct    string    // in a direct chat, the name under which notices reach it, which may not be its id
}

func (b *batch) deciderOf(tx *store.Tx, a arrival) decider {
	d := decider{arrival: a, tx: tx, profileID: b.scope.ID(), outbox: tx.In(b.channel.ctx)}
	if config, configured := configOf(b.channel.platform, b.channel.scope.Info().Settings); configured && !a.InGroup {
		d.direct = config.DirectChat(a.User)
	}
	return d
}

// meant returns the id of the request that a command is about. It never guesses: a wrong guess would run a command unseen.
func (a decider) meant(words []string) (string, error) {
	var named string
	switch {
	case a.person.Role != profiles.Owner:
		return "", approvals.ErrOwnersOnly
	case len(words) > 1:
		return "", fault.New(fault.Invalid, "invalid_decision", "write `/approve [once|session|always] [ID]` or `/deny [ID]`")
	case len(words) == 1:
		named = strings.Trim(words[0], "`.")
	}
	if a.RepliesTo == "" && named == "" {
		return a.only()
	}
	if a.RepliesTo != "" && a.RepliesTo == a.From.Thread {
		return a.meantInThread(named)
	}
	answered, err := a.answered()
	switch {
	case err != nil:
		return "", err
	case answered == "" && named == "":
		return "", inDoubt("the message that you replied to is not a request; reply to the request, or add its id")
	case answered == "" || answered == named:
		return named, nil
	case named != "":
		return "", inDoubt("you replied to one request and gave the id of another request")
	}
	return answered, a.checkShown(answered)
}

// meantInThread is for a thread under the bot's own message. All that is written there counts as a reply to that one,
// though it may be about a request further down.
func (a decider) meantInThread(named string) (string, error) {
	if named != "" {
		return named, nil
	}
	outside := a
	outside.From.Thread = ""
	root, err := outside.answered()
	if err != nil {
		return "", err
	}
	if root == "" {
		return a.only()
	}
	pending, err := approvals.Pending(a.tx, "", maxPending)
	switch {
	case err != nil:
		return "", err
	case !slices.ContainsFunc(pending, func(request approvals.Approval) bool { return slices.Contains(request.Chats, chatOf(a.origin)) }):
		return root, outside.checkShown(root)
	case slices.ContainsFunc(pending, func(request approvals.Approval) bool { return request.ID == root }):
		return "", inDoubt("several requests are waiting in this thread, so add the id of the one that you mean")
	}
	return a.only()
}

const maxPending = 1000

func inDoubt(format string, args ...any) error {
	return fault.New(fault.Conflict, "approval_ambiguous", format, args...)
}

const requestsInChat = `o.profile_id = $1 AND o.platform = $2 AND (o.chat = $3 AND o.thread = $4 OR o.chat = $5 AND o.thread = '') AND o.approval_id <> '' `

// answered returns the request that a message replies to, or "".
func (a decider) answered() (id string, err error) {
	if a.RepliesTo == "" {
		return "", nil
	}
	err = a.outbox.Get(`SELECT approval_id FROM outbox o WHERE `+requestsInChat+`AND bot IN ('', $6) AND ' ' || platform_ids || ' ' LIKE $7 ORDER BY id DESC LIMIT 1`,
		store.Args{a.origin.Platform, a.From.Chat, a.From.Thread, a.direct, a.origin.Bot, "% " + a.RepliesTo + " %"}, &id)
	if errors.Is(err, store.ErrNoRows) {
		return "", nil
	}
	return id, err
}

// only returns the one request that waits in a chat, unless the sender may be late in answering another.
func (a decider) only() (string, error) {
	const maxNamed = 10
	pending, err := approvals.Pending(a.tx, "", maxPending)
	if err != nil {
		return "", err
	}
	pending = slices.DeleteFunc(pending, func(request approvals.Approval) bool {
		return !slices.Contains(request.Chats, chatOf(a.origin)) && !slices.Contains(request.Chats, a.origin.Platform+":"+a.direct+":")
	})
	if len(pending) == 0 {
		return "", fault.New(fault.NotFound, "approval_not_found", "no request is waiting in this chat; for one that was shown elsewhere, add its id")
	}
	if len(pending) > 1 {
		var named []string
		for _, request := range pending[:min(len(pending), maxNamed)] {
			named = append(named, codeSpan(request.ID))
		}
		return "", inDoubt("%d requests are waiting, so reply to one, or add its id: %s", len(pending), strings.Join(named, ", "))
	}
	if err := a.checkShown(pending[0].ID); err != nil {
		return "", err
	}
	return pending[0].ID, a.checkNoneMissed(pending[0])
}

// checkShown counts a last part that is being sent, since its answer can be here before the platform's receipt is stored.
func (a decider) checkShown(id string) error {
	var row outboxRow
	var parts string
	err := a.outbox.Get(`SELECT state, sending, next_part, parts FROM outbox o WHERE `+requestsInChat+`AND approval_id = $6 ORDER BY id DESC LIMIT 1`,
		store.Args{a.origin.Platform, a.From.Chat, a.From.Thread, a.direct, id}, &row.State, &row.sending, &row.PartsSent, &parts)
	if err == nil && row.sending {
		err = json.Unmarshal([]byte(parts), &row.parts)
	}
	if err != nil && !errors.Is(err, store.ErrNoRows) {
		return err
	}
	if row.State == deliverySent || row.sending && row.PartsSent == len(row.parts)-1 {
		return nil
	}
	return inDoubt("the waiting request has not been shown here in full; read it first, or add its id")
}

// checkNoneMissed looks at the chat's latest other request, and at those whose time overlaps this one's.
func (a decider) checkNoneMissed(request approvals.Approval) error {
	const maxOthers = 1000
	type other struct {
		decidedBy string
		expiresAt time.Time
	}
	// A request goes with its session, and what was decided is then unknown.
	others, err := store.Collect(a.outbox, `SELECT coalesce(a.decided_by, ''), coalesce(a.expires_at, o.created_at + $8) FROM outbox o
		LEFT JOIN approvals a ON a.profile_id = $9 AND a.id = o.approval_id WHERE `+requestsInChat+`AND o.approval_id <> $6 ORDER BY o.id DESC LIMIT $7`,
		store.Args{a.origin.Platform, a.From.Chat, a.From.Thread, a.direct, request.ID, maxOthers, request.ExpiresAt.Sub(request.CreatedAt).Microseconds(), a.profileID},
		func(o *other) []any { return []any{&o.decidedBy, &o.expiresAt} })
	for i, o := range others {
		if o.decidedBy != a.person.ID && (i == 0 || o.expiresAt.After(request.CreatedAt)) {
			return inDoubt("an earlier request here closed without your answer, and another is waiting; reply to the one that you mean, or add its id")
		}
	}
	return err
}
