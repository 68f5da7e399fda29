package tokens

import (
	"context"
	"errors"
	"strings"
	"time"

	"bulkhead/internal/ids"
	"bulkhead/internal/store"
	"bulkhead/secrets"
)

// How long a link waits to be opened, and a cookie lasts.
const (
	LinkLife   = time.Hour
	CookieLife = 30 * 24 * time.Hour
)

// What a value starts with says what it is, so that a link can never be used as a cookie.
const (
	linkPrefix   = "link_"
	cookiePrefix = "cookie_"
)

// maxSignIns is how many links and cookies one token may have. The oldest go first.
const maxSignIns = 100

// NewLink returns the code of a one-time link that signs in as the token.
func (s *Store) NewLink(ctx context.Context, token Token) (secrets.Value, error) {
	return s.newSignIn(ctx, token, linkPrefix, LinkLife)
}

// NewCookie returns a value that Verify takes for the token, until it expires or either is revoked.
func (s *Store) NewCookie(ctx context.Context, token Token) (secrets.Value, error) {
	return s.newSignIn(ctx, token, cookiePrefix, CookieLife)
}

func (s *Store) newSignIn(ctx context.Context, token Token, prefix string, life time.Duration) (secrets.Value, error) {
	value, tokenID, now := prefix+ids.Token(), token.ID, time.Now()
	if tokenID == builtInID {
		tokenID = ""
	}
	return secrets.NewValue(value), s.db.WriteAll(ctx, func(tx *store.Tx) error {
		if _, err := tx.Exec(`DELETE FROM sign_ins WHERE expires_at < $1 OR COALESCE(token_id, '') = $2 AND id NOT IN
			(SELECT id FROM sign_ins WHERE COALESCE(token_id, '') = $2 ORDER BY expires_at DESC LIMIT $3)`, now, tokenID, maxSignIns-1); err != nil {
			return err
		}
		_, err := tx.Exec(`INSERT INTO sign_ins (id, token_id, bond, expires_at) VALUES ($1, NULLIF($2, ''), $3, $4)`, ids.Digest(value), tokenID, s.bond(value), now.Add(life))
		return err
	})
}

func (s *Store) bond(value string) string { return ids.Digest(value, string(s.builtIn[0][:])) }

// Redeem spends a link, and returns its token or ErrUnknown.
func (s *Store) Redeem(ctx context.Context, code secrets.Value) (Token, error) {
	token, err := s.verifySignIn(ctx, code.Reveal(), linkPrefix)
	if err != nil {
		return token, err
	}
	return token, s.db.WriteAll(ctx, func(tx *store.Tx) error {
		spent, err := tx.Exec(`DELETE FROM sign_ins WHERE id = $1`, token.SignIn)
		if err == nil && spent == 0 {
			return ErrUnknown
		}
		return err
	})
}

func (s *Store) verifySignIn(ctx context.Context, value, prefix string) (Token, error) {
	if !strings.HasPrefix(value, prefix) {
		return Token{}, ErrUnknown
	}
	var tokenID, bond string
	tx, token := s.db.ReadAll(ctx), BuiltIn()
	err := tx.Get(`SELECT COALESCE(token_id, ''), bond FROM sign_ins WHERE id = $1 AND expires_at > $2`, store.Args{ids.Digest(value), time.Now()}, &tokenID, &bond)
	if err == nil && tokenID != "" {
		err = tx.Get(selectTokens+`WHERE t.id = $1`, store.Args{tokenID}, columns(&token)...)
	}
	if errors.Is(err, store.ErrNoRows) || err == nil && tokenID == "" && bond != s.bond(value) {
		err = ErrUnknown
	}
	if err != nil {
		return Token{}, err
	}
	token.SignIn = ids.Digest(value)
	return token, nil
}

// SignOut ends the cookie by which a token was verified.
func (s *Store) SignOut(ctx context.Context, token Token) error {
	return s.end(ctx, token.SignIn, `DELETE FROM sign_ins WHERE id = $1`)
}
