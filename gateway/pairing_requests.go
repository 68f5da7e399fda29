package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"bulkhead/internal/audit"
	"bulkhead/internal/channel"
	"bulkhead/internal/store"
)

const (
	codeLifetime    = time.Hour
	reminderGap     = 10 * time.Minute // before a stranger is sent their code again
	maxPendingCodes = 10               // for each bot
	codesPerHour    = 20
	maxNameRunes    = 64

	// codeAlphabet lacks 0, O, 1 and I. Its 32 letters divide a byte evenly.
	codeAlphabet = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"
	codeLength   = 8
)

func newPairingCode() string {
	code := make([]byte, codeLength)
	_, _ = rand.Read(code) // it never fails
	for i, b := range code {
		code[i] = codeAlphabet[int(b)%len(codeAlphabet)]
	}
	return string(code)
}

// plainName makes a stranger's name safe inside a code span.
func plainName(name string) string {
	name = strings.Join(strings.FieldsFunc(store.CleanText(name), func(r rune) bool { return r == '`' || unicode.IsSpace(r) || unicode.In(r, unicode.Cc, unicode.Cf) }), " ")
	return fmt.Sprintf("%.*s", maxNameRunes, name)
}

// allowance counts the uses of something since the first of them, for a window of time.
type allowance struct {
	kind   string
	most   int
	window time.Duration
}

func (a allowance) isSpent(tx *store.Tx) (bool, error) {
	var spent int
	err := tx.Get(`SELECT count(*) FROM pairing_rates WHERE profile_id = $1 AND kind = $2 AND began_at > $3 AND used >= $4`, store.Args{a.kind, time.Now().Add(-a.window), a.most}, &spent)
	return spent > 0, err
}

func (a allowance) spend(tx *store.Tx) error {
	_, err := tx.Exec(`INSERT INTO pairing_rates (profile_id, kind, began_at, used) VALUES ($1, $2, $3, 1) ON CONFLICT (profile_id, kind) DO UPDATE
		SET began_at = CASE WHEN pairing_rates.began_at > $4 THEN pairing_rates.began_at ELSE $3 END,
		used = CASE WHEN pairing_rates.began_at > $4 THEN pairing_rates.used + 1 ELSE 1 END`, a.kind, time.Now(), time.Now().Add(-a.window))
	return err
}

func requestsOn(platform string) allowance { return allowance{platform, codesPerHour, time.Hour} }

const codeWaits = "they have a pairing code, which an owner can approve"

// codeDue returns the code to send a stranger again, or why they get none. With neither, they get a new one.
func codeDue(tx *store.Tx, from origin) (code, whyNot string, err error) {
	var state string
	var toldAt time.Time
	err = tx.Get(`SELECT code, state, told_at FROM pairings WHERE profile_id = $1 AND platform = $2 AND user_id = $3 AND `+unexpired+`$4)`,
		store.Args{from.Platform, from.User, time.Now()}, &code, &state, &toldAt)
	switch {
	case errors.Is(err, store.ErrNoRows):
	case err != nil:
		return "", "", err
	case state != pairingPending:
		return "", "their request to pair was " + state, nil
	case time.Since(toldAt) < reminderGap:
		return "", codeWaits, nil
	default:
		return code, "", nil
	}
	var pending int
	if err := tx.Get(`SELECT count(*) FROM pairings WHERE profile_id = $1 AND platform = $2 AND state = 'pending' AND expires_at > $3`, store.Args{from.Platform, time.Now()}, &pending); err != nil {
		return "", "", err
	}
	spent, err := requestsOn(from.Platform).isSpent(tx)
	if spent || pending >= maxPendingCodes {
		whyNot = "they got no pairing code, because too many have been asked for; decide those that wait, or try again in an hour"
	}
	return "", whyNot, err
}

// offerPairing answers a stranger with a code if one is due, and says what came of it. A flood costs only reads.
func (c *chatChannel) offerPairing(ctx context.Context, from origin, m channel.Inbound) (outcome string, err error) {
	code, whyNot, err := codeDue(c.options.DB.Read(ctx), from)
	if err != nil || whyNot != "" {
		return whyNot, err
	}
	request := Pairing{Person: from.Platform + ":" + from.User, Name: plainName(c.scrub(ctx, m.UserName)), Code: code}
	var notices []*outgoing
	if code == "" {
		request.Code = newPairingCode()
		if notices, err = c.askOwners(ctx, request); err != nil {
			return "", err
		}
	}
	answer := c.compose(from, "I do not know you yet. Give this pairing code to my owner, who can let you in: "+codeSpan(request.Code)+"\n\nA code lasts an hour.")
	var asked bool
	err = c.options.DB.Write(ctx, func(tx *store.Tx) error {
		if err := lockBot(tx, from.Platform); err != nil {
			return err
		}
		if due, whyNot, err := codeDue(tx, from); err != nil || whyNot != "" || due != code {
			return err
		}
		// The receipt also keeps a redelivery from becoming a turn once they are let in.
		if fresh, err := insertMessage(tx, c.receipt(arrival{Inbound: m, origin: from, named: m.From}), false); err != nil || !fresh {
			return err
		}
		if err := saveRequest(tx, from, request, code == ""); err != nil {
			return err
		}
		asked = code == ""
		for _, out := range append(notices, answer) {
			if err := out.enqueue(tx); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && asked {
		c.record(ctx, audit.Entry{Actor: request.Person, Action: "pairing.request", Target: request.Person})
	}
	return codeWaits, err
}

func saveRequest(tx *store.Tx, from origin, request Pairing, isNew bool) error {
	now := time.Now()
	if !isNew {
		_, err := tx.Exec(`UPDATE pairings SET told_at = $3 WHERE profile_id = $1 AND code = $2`, request.Code, now)
		return err
	}
	if _, err := tx.Exec(`DELETE FROM pairings WHERE profile_id = $1 AND state <> 'approved' AND expires_at <= $2`, now); err != nil {
		return err
	}
	if _, err := tx.Exec(`INSERT INTO pairings (profile_id, platform, user_id, name, chat, code, state, role, decided_by, created_at, expires_at, told_at)
		VALUES ($1, $2, $3, $4, $5, $6, 'pending', '', '', $7, $8, $7)`, from.Platform, from.User, request.Name, from.Chat, request.Code, now, now.Add(codeLifetime)); err != nil {
		return err
	}
	return requestsOn(from.Platform).spend(tx)
}

// askOwners uses only the profile's own bots, since /pair decides for the bot that receives it.
func (c *chatChannel) askOwners(ctx context.Context, request Pairing) ([]*outgoing, error) {
	command := "/pair " + request.Code
	asks := fmt.Sprintf("%s asks to talk to me, with the code %s. Anyone can choose any name, so check the code with them.", request.shown(), codeSpan(request.Code))
	advice := fmt.Sprintf("`%s` lets them in as a guest, and `%[1]s member` as a member. `/pair deny %s` turns them away.", command, request.Code)
	notices, err := c.composeForEach(ctx, func(on *chatChannel) string { return paragraphs(asks, on.spell(advice)) }, (*chatChannel).botOwnersChats)
	for _, notice := range notices {
		notice.withButtons(channel.Button{Label: "Guest", Command: command + " guest"}, channel.Button{Label: "Member", Command: command + " member"},
			channel.Button{Label: "Deny", Command: "/pair deny " + request.Code})
	}
	return notices, err
}
