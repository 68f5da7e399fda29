package telegram

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"bulkhead/internal/ids"
)

const maxRegistrations = 32

// registration says which of a profile's bots was first given a webhook secret.
type registration struct {
	Secret string `json:"secret"` // its digest
	Bot    string `json:"bot"`
}

// hookProof is a settled answer of proofOf.
type hookProof struct {
	secret string // its digest
	first  bool
}

// proofOf returns what this bot's webhook calls must carry, and with claim settles that.
// A call does not name its bot, and an earlier bot of the profile goes on calling the same address.
// So the secret itself is only for the first bot that was registered with it, and a later one gets a value derived from it.
func (b *bot) proofOf(ctx context.Context, secret string, claim bool) (string, error) {
	if b.link.HookURL == "" {
		return secret, nil // the operator registers it
	}
	digest := ids.Digest(secret)
	proof := b.proof.Load()
	if proof == nil || proof.secret != digest {
		first, err := b.firstWith(ctx, digest, claim)
		if err != nil {
			return "", fmt.Errorf("look up the webhook's registration: %w", err)
		}
		if first == "" {
			return secret, nil
		}
		proof = &hookProof{digest, first == b.id}
		b.proof.Store(proof)
	}
	if proof.first {
		return secret, nil
	}
	return ids.Digest(secret, b.id), nil
}

// firstWith returns the bot that was first registered with a secret, if any.
func (b *bot) firstWith(ctx context.Context, digest string, claim bool) (string, error) {
	var past []registration
	state, err := b.link.State.Load(ctx)
	if err == nil && state != nil {
		err = json.Unmarshal(state, &past)
	}
	if i := slices.IndexFunc(past, func(r registration) bool { return r.Secret == digest }); i >= 0 {
		return past[i].Bot, nil
	}
	if err != nil || !claim {
		return "", err
	}
	past = append(past, registration{digest, b.id})
	if state, err = json.Marshal(past[max(0, len(past)-maxRegistrations):]); err != nil {
		return "", err
	}
	return b.id, b.link.State.Save(ctx, state)
}
