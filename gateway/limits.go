package gateway

import (
	"errors"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

const codeRateLimited = "rate_limited"

// hour is what one person has sent since the message that began it.
type hour struct {
	began    time.Time
	messages int64
	told     bool
}

// withinRate counts a new message, or returns a fault if its sender has used up their messages.
func (in *intake) withinRate(tx *store.Tx, m *message) error {
	settings := in.scope.Info().Settings
	if m.Role == profiles.Owner || m.QueuedCommand || settings == nil {
		return nil
	}
	most := settings.AccessOf(profiles.Person{ID: m.person, Role: m.Role}).MessagesPerHour
	if most == 0 {
		return nil
	}
	// This locks the person's row, so a redelivery that races its original is seen as one.
	var h hour
	err := tx.Get(`INSERT INTO message_rates (profile_id, person, began_at, messages, told) VALUES ($1, $2, 0, 0, FALSE)
		ON CONFLICT (profile_id, person) DO UPDATE SET told = message_rates.told RETURNING began_at, messages, told`, store.Args{m.person}, &h.began, &h.messages, &h.told)
	if err != nil {
		return err
	}
	if _, err := outcomeOf(tx, m.session, m.externalID); !errors.Is(err, store.ErrNoRows) {
		return err
	}
	if time.Since(h.began) >= time.Hour {
		h = hour{began: time.Now()}
	}
	var refusal error
	if h.messages < most {
		h.messages, h.told = h.messages+1, false
	} else {
		refusal = tooFast(most, h.began.Add(time.Hour).In(settings.Location()))
		if m.Origin != nil && h.told {
			// Stored as done, it passes for a redelivery, which gets no answer.
			tx.OnCommit(in.options.Metrics.Refusals.WithLabelValues(codeRateLimited).Inc)
			if _, err := insertMessage(tx, m, false); err != nil {
				return err
			}
			return refusal
		}
		h.told = true
	}
	if _, err := tx.Exec(`UPDATE message_rates SET began_at = $3, messages = $4, told = $5 WHERE profile_id = $1 AND person = $2`, m.person, h.began, h.messages, h.told); err != nil {
		return err
	}
	return refusal
}

func tooFast(most int64, next time.Time) error {
	wait := time.Until(next).Truncate(time.Minute) + time.Minute
	return fault.New(fault.TooMany, codeRateLimited, "you have reached your limit of messages, which is %d an hour; try again in %.0f min, at %s (%s)",
		most, wait.Minutes(), next.Add(time.Minute-1).Format("15:04"), next.Location())
}
