// Package tokens issues and checks API tokens. Only their hashes are stored.
package tokens

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/ids"
	"bulkhead/internal/store"
	"bulkhead/secrets"
)

// Role is what a token may do.
type Role string

// Owner and Chat are bound to one profile.
const (
	Admin   Role = "admin"
	Viewer  Role = "viewer"
	Metrics Role = "metrics"
	Owner   Role = "owner"
	Chat    Role = "chat"
)

// Bound reports whether the role belongs to one profile.
func (r Role) Bound() bool { return r == Owner || r == Chat }

// Token describes a token, without its value.
type Token struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Role      Role      `json:"role"`
	Profile   string    `json:"profile,omitempty"`
	ProfileID string    `json:"-"`
	CreatedAt time.Time `json:"created_at"`
	SignIn    string    `json:"-"` // the id of the console's cookie, if that stood for it
}

const builtInID = "built-in"

// BuiltIn describes the server's own admin token.
func BuiltIn() Token { return Token{ID: builtInID, Name: "admin", Role: Admin} }

// ErrUnknown refuses a token that was never issued, or was revoked.
var ErrUnknown = errors.New("unknown token")

// Store keeps the tokens.
type Store struct {
	db      *store.DB
	builtIn [][sha256.Size]byte

	mu       sync.Mutex
	watchers map[string]map[*func()]struct{} // by token id
}

// NewStore returns the tokens in db. The built-in values are admin tokens too, and are not stored.
func NewStore(db *store.DB, builtIn ...secrets.Value) *Store {
	s := &Store{db: db, watchers: map[string]map[*func()]struct{}{}}
	for _, value := range builtIn {
		if value.Reveal() != "" {
			s.builtIn = append(s.builtIn, hash(value))
		}
	}
	return s
}

// A plain hash is enough: an issued token has 256 random bits, so there is nothing to guess.
func hash(value secrets.Value) [sha256.Size]byte { return sha256.Sum256([]byte(value.Reveal())) }

// Issue stores a new token, filling in its id and time, and returns its value for the only time.
func (s *Store) Issue(ctx context.Context, token *Token) (secrets.Value, error) {
	value := secrets.NewValue(ids.Token())
	sum := hash(value)
	token.ID, token.Name, token.CreatedAt = ids.New(), store.CleanText(token.Name), time.Now().UTC().Truncate(time.Microsecond)
	return value, s.db.WriteAll(ctx, func(tx *store.Tx) error {
		_, err := tx.Exec(`INSERT INTO tokens (id, name, role, profile_id, hash, created_at) VALUES ($1, $2, $3, NULLIF($4, ''), $5, $6)`,
			token.ID, token.Name, string(token.Role), token.ProfileID, sum[:], token.CreatedAt)
		return err
	})
}

const selectTokens = `SELECT t.id, t.name, t.role, COALESCE(p.name, ''), COALESCE(t.profile_id, ''), t.created_at
	FROM tokens t LEFT JOIN profiles p ON p.id = t.profile_id `

func columns(t *Token) []any {
	return []any{&t.ID, &t.Name, &t.Role, &t.Profile, &t.ProfileID, &t.CreatedAt}
}

// Verify returns the token of a value, or ErrUnknown.
func (s *Store) Verify(ctx context.Context, value secrets.Value) (Token, error) {
	sum := hash(value)
	for _, known := range s.builtIn {
		if subtle.ConstantTimeCompare(sum[:], known[:]) == 1 {
			return BuiltIn(), nil
		}
	}
	if strings.HasPrefix(value.Reveal(), cookiePrefix) {
		return s.verifySignIn(ctx, value.Reveal(), cookiePrefix)
	}
	var token Token
	err := s.db.ReadAll(ctx).Get(selectTokens+`WHERE t.hash = $1`, store.Args{sum[:]}, columns(&token)...)
	if errors.Is(err, store.ErrNoRows) {
		err = ErrUnknown
	}
	return token, err
}

// List returns up to limit tokens whose ids come after the cursor.
func (s *Store) List(ctx context.Context, after string, limit int) ([]Token, error) {
	return store.Collect(s.db.ReadAll(ctx), selectTokens+`WHERE t.id > $1 ORDER BY t.id LIMIT $2`, store.Args{after, limit}, columns)
}

// Revoke ends a token, and returns once its watchers have been told.
func (s *Store) Revoke(ctx context.Context, id string) error {
	return s.end(ctx, id, `DELETE FROM tokens WHERE id = $1`)
}

func (s *Store) end(ctx context.Context, id, statement string) error {
	err := s.db.WriteAll(ctx, func(tx *store.Tx) error {
		if _, err := tx.Announce(store.TokenRevoked, id); err != nil {
			return err
		}
		removed, err := tx.Exec(statement, id)
		if err == nil && removed == 0 {
			return fault.New(fault.NotFound, "token_not_found", "there is no token with that id; `bulkhead token list` shows the ids")
		}
		return err
	})
	if err == nil {
		s.Revoked(id)
	}
	return err
}

// Revoked tells a token's watchers that it has ended.
func (s *Store) Revoked(id string) {
	s.mu.Lock()
	watchers := s.watchers[id]
	delete(s.watchers, id)
	s.mu.Unlock()
	for revoked := range watchers {
		(*revoked)()
	}
}

// Watch has revoked called if the token, or the cookie that stood for it, ends before stop is. It verifies the value again,
// so that a revocation just before the call is not missed.
func (s *Store) Watch(ctx context.Context, token Token, value secrets.Value, revoked func()) (stop func(), err error) {
	watched := slices.Compact([]string{token.ID, cmp.Or(token.SignIn, token.ID)})
	s.mu.Lock()
	for _, id := range watched {
		if s.watchers[id] == nil {
			s.watchers[id] = map[*func()]struct{}{}
		}
		s.watchers[id][&revoked] = struct{}{}
	}
	s.mu.Unlock()
	stop = func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, id := range watched {
			if delete(s.watchers[id], &revoked); len(s.watchers[id]) == 0 {
				delete(s.watchers, id)
			}
		}
	}
	if _, err := s.Verify(ctx, value); err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}
