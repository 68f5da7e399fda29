package gateway

import (
	"context"
	"errors"

	"bulkhead/internal/store"
)

// botState is the channel.State of a channel.
type botState struct{ *chatChannel }

func (s botState) purpose() string { return "bot state " + s.platform.Name() }

func (s botState) Load(ctx context.Context) ([]byte, error) {
	var sealed []byte
	err := s.options.DB.Read(ctx).Get(`SELECT sealed FROM bot_states WHERE profile_id = $1 AND platform = $2`, store.Args{s.platform.Name()}, &sealed)
	if errors.Is(err, store.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return s.options.Secrets.Unseal(ctx, s.purpose(), sealed)
}

func (s botState) Save(ctx context.Context, state []byte) error {
	sealed, err := s.options.Secrets.Seal(ctx, s.purpose(), state)
	if err != nil {
		return err
	}
	return s.options.DB.WriteHeld(ctx, func(tx *store.Tx) error {
		_, err := tx.Exec(`INSERT INTO bot_states (profile_id, platform, sealed) VALUES ($1, $2, $3)
			ON CONFLICT (profile_id, platform) DO UPDATE SET sealed = $3`, s.platform.Name(), sealed)
		return err
	})
}
