package gateway

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"bulkhead/internal/channel"
	"bulkhead/internal/fault"
	"bulkhead/internal/ids"
	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

// The message does not name the other profile, because owners read it too.
var errTokenTaken = errors.New("another profile already uses this bot token; give each profile a bot of its own, or take the token from the other first")

// tokenDigest covers the whole token, so that knowing a bot's public id is not enough to block it.
func tokenDigest(platform channel.Platform, token string) string {
	if token = strings.TrimSpace(token); token == "" {
		return ""
	}
	return ids.Digest(platform.Name(), token)
}

// claim makes token the one that this channel holds, or none if it is empty. The claim is stored,
// so the same profile has the bot after a restart.
func (c *chatChannel) claim(ctx context.Context, token string) error {
	digest, taken := tokenDigest(c.platform, token), false
	// Set before trying, so that a release at any moment from here on brings a retry.
	c.setTaken(digest != c.claimed)
	if digest == c.claimed {
		return nil
	}
	err := c.options.DB.Write(ctx, func(tx *store.Tx) error {
		if _, err := tx.Exec(`DELETE FROM bot_claims WHERE profile_id = $1 AND platform = $2 AND token_digest <> $3`, c.platform.Name(), digest); err != nil || digest == "" {
			return err
		}
		if _, err := tx.Exec(`INSERT INTO bot_claims (profile_id, platform, token_digest) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, c.platform.Name(), digest); err != nil {
			return err
		}
		// Another node may have just claimed it for this same profile.
		return tx.Get(`SELECT count(*) = 0 FROM bot_claims WHERE profile_id = $1 AND token_digest = $2`, store.Args{digest}, &taken)
	})
	if err != nil {
		return err
	}
	c.setTaken(taken)
	if c.claimed != "" {
		c.retryRefusedClaims()
		c.options.Node.Send(topicClaims, "", nil)
	}
	if taken {
		c.claimed = ""
		return errTokenTaken
	}
	c.claimed = digest
	return nil
}

func (c *chatChannel) setTaken(taken bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.taken = taken
}

// retryRefusedClaims lets the profiles that were refused a token try again, after one was given up.
func (g *Gateway) retryRefusedClaims() {
	if g.stopping.Load() {
		return
	}
	for _, t := range g.allTenants() {
		for _, c := range t.channels {
			c.mu.Lock()
			taken := c.taken
			c.mu.Unlock()
			if taken {
				_ = spawn.Go(t.ctx, "gateway.recheck", t.reconcile) // fails only if the profile has stopped
			}
		}
	}
}

// sortedByAge puts the older profile first, which then wins a token that neither holds yet.
func sortedByAge(tenants []*tenant) []*tenant {
	slices.SortFunc(tenants, func(a, b *tenant) int {
		return cmp.Or(a.scope.Info().Created.Compare(b.scope.Info().Created), strings.Compare(a.scope.Name(), b.scope.Name()))
	})
	return tenants
}

// CheckSettings refuses settings of ctx's profile that would give it another profile's bot.
func (g *Gateway) CheckSettings(ctx context.Context) (problems profiles.Problems) {
	if !g.started.Load() {
		return nil // the claims are checked as the bots start
	}
	for _, platform := range g.options.Platforms {
		if err := g.checkToken(ctx, platform, nil); errors.Is(err, errTokenTaken) {
			problems = append(problems, profiles.Problem{Path: "channels." + platform.Name() + ".token_secret", Message: err.Error()})
		}
	}
	return problems
}

// CheckSecrets refuses new secrets of ctx's profile that would give it another profile's bot.
func (g *Gateway) CheckSecrets(ctx context.Context, values map[string]secrets.Value) error {
	for _, platform := range g.options.Platforms {
		err := g.checkToken(ctx, platform, values)
		if errors.Is(err, errTokenTaken) {
			return fault.New(fault.Conflict, "bot_token_in_use", "%v", err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkToken looks at the token among the new secrets if those are given, and else at the one in force.
func (g *Gateway) checkToken(ctx context.Context, platform channel.Platform, newSecrets map[string]secrets.Value) error {
	scope, err := profiles.From(ctx)
	if err != nil {
		return err
	}
	config, configured := configOf(platform, scope.Info().Settings)
	if !configured {
		return nil
	}
	token := newSecrets[config.TokenSecret]
	if newSecrets == nil {
		if token, err = g.options.Secrets.Get(ctx, config.TokenSecret); err != nil && !errors.Is(err, secrets.ErrNotSet) {
			return err
		}
	}
	var others int
	err = g.options.DB.Read(ctx).Get(`SELECT count(*) FROM bot_claims WHERE token_digest = $2 AND profile_id <> $1`, store.Args{tokenDigest(platform, token.Reveal())}, &others)
	if err == nil && others > 0 {
		return errTokenTaken
	}
	return err
}
