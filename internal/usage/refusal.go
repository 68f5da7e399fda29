package usage

import (
	"context"
	"fmt"

	"bulkhead/internal/fault"
	"bulkhead/internal/llm"
	"bulkhead/profiles"
)

// shortMessage is the tokens of an ordinary one.
const shortMessage = 100

// shortfall is a cap that a call would pass.
type shortfall struct {
	limit
	spent, need int64
	least       int64 // what a short message needs, whatever today's calls have shown
	isReached   bool  // otherwise only this call is too large
}

func (r *Reservation) shortfallAt(t *totals, l limit, need amount) shortfall {
	short := r.call
	short.Input = min(short.Input, short.Base+shortMessage)
	ordinary, _ := r.account.lessons.estimate(t.day, short)
	spent := t.spent(l)
	return shortfall{
		limit: l, spent: spent, need: l.measure(need), least: l.measure(priced(llm.Usage{Input: short.Input, Output: 1}, short.Model.Price)),
		isReached: l.nearlyUsed(spent) || spent+l.measure(ordinary) > l.most,
	}
}

// refuse names the cap that resets last, of those that are reached if any is.
func (a *account) refuse(ctx context.Context, scope *profiles.Scope, passed []shortfall) error {
	named := passed[0]
	var alerts []alert
	for _, s := range passed {
		if !s.isReached {
			continue
		}
		if alerts = append(alerts, alert{s.limit, levelReached, s.spent}); !named.isReached {
			named = s
		}
	}
	a.raise(ctx, scope, alerts)
	text := named.forAnyone()
	if person := scope.Run().Person; person.Role == profiles.Owner && !person.InGroup {
		text = named.forOwner(scope.Name())
	}
	return fault.New(fault.TooMany, Exceeded, "%s", text)
}

// forAnyone leaves out the owner's figures and settings.
func (s shortfall) forAnyone() string {
	switch {
	case s.isReached && s.least > s.most:
		return "the allowance is too small for any request; ask an owner to raise it"
	case s.isReached:
		text := "the allowance is used up; it resets at " + s.resetsAt()
		if s.person != "" || s.ownersMayAdd > 0 {
			text += ", or ask an owner to add to it with `/topup`"
		}
		return text
	}
	text := "this request, with its conversation, is too large for what is left of the allowance; send less in a new conversation"
	if s.need <= s.most {
		text += ", or wait until " + s.resetsAt()
	}
	return text
}

func (s shortfall) forOwner(profile string) string {
	switch {
	case s.isReached && s.least > s.most:
		return fmt.Sprintf("even a short message needs about %s, and `%s` of profile %s is only %s, so no reset will help; raise it, or give the profile fewer `toolsets`",
			s.show(s.least), s.setting(), profile, s.show(s.most))
	case s.isReached:
		return fmt.Sprintf("%s. The call needs about %s", s.reached(profile, s.spent), s.show(s.need))
	}
	return fmt.Sprintf("%s, or raise `%s`. It needs about %s, and %s", s.forAnyone(), s.setting(), s.show(s.need), s.standing(profile, s.spent))
}

func (l limit) show(n int64) string {
	if l.dollars {
		return Dollars(l.value(n))
	}
	return fmt.Sprintf("%d tokens", n)
}
