package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/audit"
	"bulkhead/internal/channel"
	"bulkhead/internal/fault"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// The states of a pairing.
const (
	pairingPending  = "pending"
	pairingApproved = "approved"
	pairingDenied   = "denied"
)

// deniedFor is how long someone who was turned away gets no new code.
const deniedFor = 24 * time.Hour

// Pairing is a stranger's request to use a bot, and what came of it.
type Pairing struct {
	Person    string        `json:"person" doc:"PLATFORM:USER_ID"`
	Name      string        `json:"name" doc:"As they call themselves"`
	Code      string        `json:"code"`
	State     string        `json:"state" enum:"pending,approved,denied"`
	Role      profiles.Role `json:"role,omitempty"`
	DecidedBy string        `json:"decided_by,omitempty"`
	CreatedAt time.Time     `json:"created_at"`
	ExpiresAt time.Time     `json:"expires_at,omitzero"`

	chat string
}

const (
	personColumn   = `platform || ':' || user_id`
	pairingColumns = personColumn + `, name, code, state, role, decided_by, created_at, expires_at, chat`
	unexpired      = `(state = 'approved' OR expires_at > `
)

func (p *Pairing) columns() []any {
	return []any{&p.Person, &p.Name, &p.Code, &p.State, &p.Role, &p.DecidedBy, &p.CreatedAt, &p.ExpiresAt, &p.chat}
}

func (p *Pairing) shown() string {
	return codeSpan(cmp.Or(p.Name, "Someone")) + " (" + codeSpan(p.Person) + ")"
}

// pairedRole is empty for someone who is not paired.
func pairedRole(tx *store.Tx, platform, user string) (role profiles.Role, err error) {
	err = tx.Get(`SELECT role FROM pairings WHERE profile_id = $1 AND platform = $2 AND user_id = $3 AND state = 'approved'`, store.Args{platform, user}, &role)
	if errors.Is(err, store.ErrNoRows) {
		return "", nil
	}
	return role, err
}

// Pairings lists those of ctx's profile, by person.
func (g *Gateway) Pairings(ctx context.Context, after string, limit int) ([]Pairing, error) {
	return store.Collect(g.options.DB.Read(ctx), `SELECT `+pairingColumns+` FROM pairings WHERE profile_id = $1 AND `+unexpired+`$2)
		AND `+personColumn+` > $3 ORDER BY 1 LIMIT $4`, store.Args{time.Now(), after, limit}, (*Pairing).columns)
}

// DecidePairing lets in whoever has the code, or turns them away if the role is empty.
func (g *Gateway) DecidePairing(ctx context.Context, by, code string, role profiles.Role) (decided Pairing, err error) {
	t, err := g.tenants.Get(ctx)
	if err != nil {
		return decided, err
	}
	var refusal error
	err = g.options.DB.Write(ctx, func(tx *store.Tx) error {
		if decided, refusal = t.decidePairing(tx, by, code, role); fault.As(refusal) != nil {
			return nil // a wrong code is counted
		}
		return refusal
	})
	return decided, cmp.Or(err, refusal)
}

func (t *tenant) decidePairing(tx *store.Tx, by, code string, role profiles.Role) (p Pairing, err error) {
	wrongCodes := allowance{"wrong_codes", 5, 10 * time.Minute}
	if spent, err := wrongCodes.isSpent(tx); err != nil || spent {
		return p, cmp.Or[error](err, fault.New(fault.TooMany, "too_many_wrong_codes", "%d codes were wrong, so none is taken for up to %s", wrongCodes.most, spoken(wrongCodes.window)))
	}
	code = strings.ToUpper(strings.NewReplacer("-", "", " ", "", "`", "", ".", "").Replace(store.CleanText(code)))
	err = tx.Get(tx.Locking(`SELECT `+pairingColumns+` FROM pairings WHERE profile_id = $1 AND code = $2`), store.Args{code}, p.columns()...)
	switch {
	case errors.Is(err, store.ErrNoRows):
		return p, cmp.Or[error](wrongCodes.spend(tx), fault.New(fault.NotFound, "pairing_not_found", "no request has that code; check it, or have them write to the bot again"))
	case err != nil:
		return p, err
	case p.State != pairingPending:
		return p, fault.New(fault.Conflict, "pairing_decided", "that request is already %s", p.State)
	case time.Now().After(p.ExpiresAt):
		return p, fault.New(fault.Conflict, "pairing_expired", "that code has expired; have them write to the bot again")
	}
	if p.State, p.Role, p.DecidedBy, p.ExpiresAt = pairingApproved, role, by, (time.Time{}); role == "" {
		p.State, p.ExpiresAt = pairingDenied, time.Now().Add(deniedFor).UTC()
	}
	_, err = tx.Exec(`UPDATE pairings SET state = $3, role = $4, decided_by = $5, expires_at = $6 WHERE profile_id = $1 AND code = $2`, code, p.State, string(role), by, p.ExpiresAt)
	if err != nil || role == "" {
		return p, err
	}
	platform, _, _ := strings.Cut(p.Person, ":")
	return p, t.channel(platform).compose(origin{Platform: platform, Address: channel.Address{Chat: p.chat}}, "You are let in. Write to me and I will answer.").enqueue(tx)
}

// RevokePairing ends a person's pairing, request or denial, and with a pairing their turns.
func (g *Gateway) RevokePairing(ctx context.Context, person string) error {
	t, err := g.tenants.Get(ctx)
	if err != nil {
		return err
	}
	return g.options.DB.Write(ctx, func(tx *store.Tx) error { return t.revokePairing(tx, person) })
}

func (t *tenant) revokePairing(tx *store.Tx, person string) error {
	platform, user, _ := strings.Cut(store.CleanText(person), ":")
	removed, err := tx.Exec(`DELETE FROM pairings WHERE profile_id = $1 AND platform = $2 AND user_id = $3`, platform, user)
	if err != nil || removed == 0 {
		return cmp.Or[error](err, fault.New(fault.NotFound, "pairing_not_found",
			"that person has no pairing; name one as the list of pairings does, or take someone who is on the allow-list off it"))
	}
	c := t.channel(platform)
	tx.OnCommit(func() {
		config, configured := configOf(c.platform, t.scope.Info().Settings)
		if !configured {
			return
		}
		if _, listed := config.Audience.RoleOf(user); listed {
			return
		}
		if err := c.stopTurns(config.Audience, func(from *origin) bool { return from.User == user }); err != nil {
			t.options.Log.ErrorContext(t.ctx, "cannot stop the turns of someone whose pairing was revoked", "error", err)
		}
	})
	return nil
}

// dropListedPairings leaves to the allow-list everyone whom it names, so that taking them off it ends their access.
func (c *chatChannel) dropListedPairings(ctx context.Context, audience *profiles.Audience) error {
	users, err := store.Collect(c.options.DB.Read(ctx), `SELECT user_id FROM pairings WHERE profile_id = $1 AND platform = $2`, store.Args{c.platform.Name()},
		func(user *string) []any { return []any{user} })
	listed := slices.Concat(audience.Owners, audience.Members, audience.Guests)
	for _, user := range users {
		if err == nil && slices.Contains(listed, user) {
			err = c.options.DB.Write(ctx, func(tx *store.Tx) error {
				_, err := tx.Exec(`DELETE FROM pairings WHERE profile_id = $1 AND platform = $2 AND user_id = $3`, c.platform.Name(), user)
				return err
			})
		}
	}
	return err
}

func (b *batch) pairCommand(tx *store.Tx, a arrival) (string, error) {
	words := strings.Fields(strings.ToLower(a.Text))[1:]
	if len(words) > 0 && words[0] == "approve" {
		words = words[1:]
	}
	role, action := profiles.Guest, "pairing.approve"
	switch {
	case len(words) == 0 || len(words) == 1 && words[0] == "list":
		return listPairings(tx)
	case len(words) == 2 && words[0] == "revoke":
		person := strings.Trim(words[1], "`")
		platform, user, named := strings.Cut(person, ":")
		if !named {
			platform, user = a.origin.Platform, person
		}
		person = platform + ":" + strings.ToUpper(user)
		err := b.revokePairing(tx, person)
		if err == nil {
			b.audited = append(b.audited, audit.Entry{Actor: a.person.ID, Action: "pairing.revoke", Target: person})
		}
		return codeSpan(person) + " is no longer paired.", err
	case len(words) == 2 && words[0] == "deny":
		words, role, action = words[1:], "", "pairing.deny"
	case len(words) == 2 && slices.Contains([]profiles.Role{profiles.Owner, profiles.Member, profiles.Guest}, profiles.Role(words[1])):
		role = profiles.Role(words[1])
	case len(words) > 1 || words[0] == "deny" || words[0] == "revoke":
		return "", fault.New(fault.Invalid, "invalid_decision", "write `/pair CODE [guest|member|owner]`, `/pair deny CODE`, `/pair revoke ID`, or `/pair` for the list")
	}
	decided, err := b.decidePairing(tx, a.person.ID, words[0], role)
	if err != nil {
		return "", err
	}
	b.audited = append(b.audited, audit.Entry{Actor: a.person.ID, Action: action, Target: strings.TrimSpace(decided.Person + " " + string(role))})
	if role == "" {
		return decided.shown() + " is turned away.", nil
	}
	return fmt.Sprintf("%s is let in as %s. `/pair revoke %s` ends that.", decided.shown(), role, decided.Person), nil
}

func listPairings(tx *store.Tx) (string, error) {
	const most = 50
	found, err := store.Collect(tx, `SELECT `+pairingColumns+` FROM pairings WHERE profile_id = $1 AND state <> 'denied' AND `+unexpired+`$2)
		ORDER BY state DESC, created_at DESC LIMIT $3`, store.Args{time.Now(), most}, (*Pairing).columns)
	var lines []string
	for _, p := range found {
		lines = append(lines, "- "+p.shown()+": "+cmp.Or(string(p.Role), "waiting, with the code "+codeSpan(p.Code)))
	}
	return cmp.Or(strings.Join(lines, "\n"), "Nobody is paired or waiting."), err
}
