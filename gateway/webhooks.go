package gateway

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"bulkhead/gateway/webhook"
	"bulkhead/internal/channel"
	"bulkhead/internal/fault"
	"bulkhead/internal/ids"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

const (
	webhookRealm = sessions.RunRealm + "webhook"
	keepEvents   = 7 * 24 * time.Hour // senders repeat a delivery for about three days
)

// HookReceipt is what became of a custom webhook's call.
type HookReceipt struct {
	Status     string        `json:"status"`               // accepted, duplicate or ignored
	Transcript string        `json:"transcript,omitempty"` // the id of an accepted event's conversation
	RetryAfter time.Duration `json:"-"`                    // with the fault of a route that is over its rate
}

// CustomHook stores the event of a call to a route of ctx's profile. It reads the body only if the call may be genuine.
func (g *Gateway) CustomHook(ctx context.Context, route string, header http.Header, read func() ([]byte, error)) (HookReceipt, error) {
	t, err := g.tenants.Get(ctx)
	if err != nil {
		return HookReceipt{}, err
	}
	settings := t.scope.Info().Settings
	if settings == nil || settings.Template {
		return HookReceipt{}, channel.ErrNoWebhook
	}
	hook, found := settings.Webhooks[route]
	if !found {
		return HookReceipt{}, channel.ErrNoWebhook
	}
	verifier, err := t.verifierOf(ctx, hook)
	if errors.Is(err, secrets.ErrNotSet) || errors.Is(err, webhook.ErrBadSecret) {
		return HookReceipt{}, fault.New(fault.Unavailable, "webhook_not_ready", "this webhook has no usable secret yet; the profile's status says more")
	} else if err != nil {
		return HookReceipt{}, err
	}
	data, err := verifier.Verify(header, time.Now(), read)
	if errors.Is(err, webhook.ErrForged) {
		return HookReceipt{}, fault.New(fault.Unauthenticated, "bad_signature", "%v", err)
	} else if err != nil {
		return HookReceipt{}, err
	}
	event, err := verifier.Read(header, data)
	if err != nil {
		return HookReceipt{}, fault.New(fault.Malformed, "invalid_payload", "%v", err)
	}
	if !event.Passes(hook.Events) {
		return HookReceipt{Status: "ignored"}, nil
	}
	return t.acceptEvent(ctx, route, hook, event)
}

func (t *tenant) verifierOf(ctx context.Context, hook profiles.Webhook) (webhook.Verifier, error) {
	secret, err := t.options.Secrets.Get(ctx, hook.Secret)
	if err != nil {
		return webhook.Verifier{}, err
	}
	return webhook.NewVerifier(hook.Signature, secret.Reveal())
}

func (t *tenant) acceptEvent(ctx context.Context, route string, hook profiles.Webhook, event *webhook.Event) (receipt HookReceipt, err error) {
	in, err := t.newIntake(ctx)
	if err != nil {
		return receipt, err
	}
	// We cannot tell who reads the chat that gets the reply, so it counts as a group.
	m := &message{externalID: "event", person: "webhook:" + route, body: body{
		Hook: route, Unattended: true, Role: profiles.Role(hook.Role), Chat: hook.Deliver, InGroup: hook.Deliver != "",
	}}
	if m.Text, err = event.Prompt(hook); err != nil {
		return receipt, err
	}
	if chats, err := t.composeFor(ctx, hook.Deliver, ""); err != nil {
		return receipt, err
	} else if len(chats) > 0 {
		m.Origin = &chats[0].to
	}
	o := oneOff{session: sessions.NewRef(t.scope.ID(), webhookRealm, route+":"+ids.Digest(event.ID)), fingerprint: ids.Digest(route, event.BodySum), keep: keepEvents}
	err = in.commit(ctx, func(tx *store.Tx) error {
		receipt = HookReceipt{Status: "duplicate"}
		rate, err := lockRate(tx, route)
		if err != nil {
			return err
		}
		if event.Replayable { // a body seen before stands for the delivery that brought it
			err := tx.Get(`SELECT session_id FROM one_offs WHERE profile_id = $1 AND fingerprint = $2 LIMIT 1`, store.Args{o.fingerprint}, &o.session.ID)
			if err != nil && !errors.Is(err, store.ErrNoRows) {
				return err
			}
		}
		if fresh, _, err := in.enqueueOnce(tx, o, m); err != nil || !fresh {
			return err
		}
		if rate.events >= hook.PerMinute {
			receipt.RetryAfter = time.Until(rate.began.Add(time.Minute))
			return fault.New(fault.TooMany, codeRateLimited, "this webhook takes %d events a minute; send it again later, or raise webhooks.%s.per_minute", hook.PerMinute, route)
		}
		receipt = HookReceipt{Status: "accepted", Transcript: o.session.ID}
		_, err = tx.Exec(`UPDATE webhook_rates SET began_at = $3, events = $4 WHERE profile_id = $1 AND route = $2`, route, rate.began, rate.events+1)
		return err
	})
	return receipt, err
}

// routeMinute is what a route has taken since the event that began it.
type routeMinute struct {
	began  time.Time
	events int
}

// lockRate puts a route's calls in order, so that a repeat that races its original is seen as one.
func lockRate(tx *store.Tx, route string) (rate routeMinute, err error) {
	err = tx.Get(`INSERT INTO webhook_rates (profile_id, route, began_at, events) VALUES ($1, $2, 0, 0)
		ON CONFLICT (profile_id, route) DO UPDATE SET events = webhook_rates.events RETURNING began_at, events`, store.Args{route}, &rate.began, &rate.events)
	if time.Since(rate.began) >= time.Minute {
		rate = routeMinute{began: time.Now()}
	}
	return rate, err
}

// hookAdmits is stillAdmits for a custom webhook's message.
func hookAdmits(settings *profiles.Settings, m *message) bool {
	hook, found := settings.Webhooks[m.Hook]
	if found {
		m.Role = profiles.Role(hook.Role)
	}
	return found
}

// reportWebhooks adds the routes that cannot check a signature to a status.
func (t *tenant) reportWebhooks(ctx context.Context, status *Status) error {
	settings := t.scope.Info().Settings
	if settings == nil {
		return nil
	}
	for _, route := range slices.Sorted(maps.Keys(settings.Webhooks)) {
		hook := settings.Webhooks[route]
		switch _, err := t.verifierOf(ctx, hook); {
		case errors.Is(err, secrets.ErrNotSet):
			status.lacks(hook.Secret)
		case errors.Is(err, webhook.ErrBadSecret):
			status.Warnings = append(status.Warnings, fmt.Sprintf("webhooks.%s cannot use the secret %s: %v", route, hook.Secret, err))
		case err != nil:
			return err
		}
	}
	return nil
}
