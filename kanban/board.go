package kanban

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/excerpt"
	"bulkhead/internal/fault"
	"bulkhead/internal/lazy"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// BoardSettings are what an admin decides. A zero value takes its default.
type BoardSettings struct {
	Members      []string          `json:"members" nullable:"false" doc:"The profiles that see the board and can be assigned"`
	Description  string            `json:"description,omitempty"`
	WorkerRole   profiles.Role     `json:"worker_role,omitempty" enum:"owner,member,guest" doc:"The highest role that tasks run with; owner by default"`
	Orchestrator string            `json:"orchestrator,omitempty" doc:"The member whose model splits the tasks in triage"`
	ClaimTTL     profiles.Duration `json:"claim_ttl,omitempty" doc:"How long a claim lasts without a heartbeat; 1m by default"`
	MaxRuntime   profiles.Duration `json:"max_runtime,omitempty" doc:"How long one run may take; 4h by default"`
	FailureLimit int               `json:"failure_limit,omitempty" minimum:"1" doc:"Failures in a row that block a task; 2 by default"`
	MaxRunning   int               `json:"max_running,omitempty" minimum:"1" doc:"Tasks that run at once; 32 by default"`
}

// Board is a board's name and settings.
type Board struct {
	Name string `json:"name" readOnly:"true"`
	BoardSettings
	CreatedAt time.Time `json:"created_at" readOnly:"true"`

	members        []member
	orchestratorID string
}

type member struct{ id, name string }

const selectBoard = `SELECT name, description, worker_role, orchestrator_id, claim_ttl, max_runtime, failure_limit, max_running, created_at, last_seq
	FROM boards WHERE name = $1`

func (b *Board) columns() []any {
	return []any{&b.Name, &b.Description, &b.WorkerRole, &b.orchestratorID, &b.ClaimTTL, &b.MaxRuntime, &b.FailureLimit, &b.MaxRunning, &b.CreatedAt}
}

func (b *Board) readMembers(tx *store.Tx) error {
	members, err := store.Collect(tx, `SELECT p.id, p.name FROM board_members m JOIN profiles p ON p.id = m.profile_id WHERE m.board = $1 AND p.name IS NOT NULL`,
		store.Args{b.Name}, func(m *member) []any { return []any{&m.id, &m.name} })
	slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.name, b.name) })
	b.members, b.Members, b.Orchestrator = members, make([]string, len(members)), ""
	for i, m := range members {
		if b.Members[i] = m.name; m.id == b.orchestratorID {
			b.Orchestrator = m.name
		}
	}
	return err
}

func (b *Board) has(profileID string) bool {
	return slices.ContainsFunc(b.members, func(m member) bool { return m.id == profileID })
}

// member returns the member of a name, or nobody for no name.
func (b *Board) member(name string) (member, error) {
	if i := slices.Index(b.Members, name); i >= 0 {
		return b.members[i], nil
	}
	if name == "" {
		return member{}, nil
	}
	return member{}, invalid("not_a_member", "%.70q is not a member of board %s; its members are: %s", name, b.Name,
		cmp.Or(excerpt.Chars(strings.Join(b.Members, ", "), maxTitle), "none"))
}

var boardName = lazy.Regexp(`^[a-z0-9][a-z0-9_-]{0,63}$`)

func (s *BoardSettings) complete() error {
	s.WorkerRole, s.FailureLimit, s.MaxRunning = cmp.Or(s.WorkerRole, profiles.Owner), cmp.Or(s.FailureLimit, 2), cmp.Or(s.MaxRunning, 32)
	s.ClaimTTL, s.MaxRuntime = cmp.Or(s.ClaimTTL, profiles.Duration(time.Minute)), cmp.Or(s.MaxRuntime, profiles.Duration(4*time.Hour))
	switch {
	case len(s.Members) > maxMembers:
		return invalid("invalid_board", "a board may have %d members, not %d", maxMembers, len(s.Members))
	case !validRole(s.WorkerRole):
		return invalid("invalid_board", "worker_role must be owner, member or guest")
	case s.Orchestrator != "" && !slices.Contains(s.Members, s.Orchestrator):
		return invalid("invalid_board", "the orchestrator %.70q is not one of the members; add it to them", s.Orchestrator)
	case time.Duration(min(s.ClaimTTL, s.MaxRuntime)) < time.Second:
		return invalid("invalid_board", "claim_ttl and max_runtime must be 1s or more")
	case s.FailureLimit < 1 || s.FailureLimit > 100:
		return invalid("invalid_board", "failure_limit must be from 1 to 100")
	case s.MaxRunning < 1 || s.MaxRunning > maxOpenTasks:
		return invalid("invalid_board", "max_running must be from 1 to %d", maxOpenTasks)
	}
	return nil
}

func validRole(role profiles.Role) bool {
	return role == profiles.Owner || role == profiles.Member || role == profiles.Guest
}

func adminOnly(ctx context.Context) error {
	if profiles.NameIn(ctx) != "" {
		return fault.New(fault.Forbidden, "forbidden", "only an admin can set up or delete a board")
	}
	return nil
}

// Put makes a board or replaces its settings. Those who leave lose their claims and subscriptions.
func (b *Boards) Put(ctx context.Context, name string, settings BoardSettings) (board Board, err error) {
	if err := cmp.Or(adminOnly(ctx), settings.complete(), b.tidy(ctx, text{"description", &settings.Description, maxNote, false})); err != nil {
		return board, err
	}
	if !boardName.MatchString(name) {
		return board, invalid("invalid_board", "a board's name is 1 to 64 lower-case letters, digits, - and _, and starts with a letter or digit")
	}
	wanted := map[string]string{}
	for _, profile := range settings.Members {
		info, err := b.options.Profile(profile)
		if err != nil {
			return board, invalid("invalid_board", "there is no profile %.70q to make a member; `bulkhead profile list` shows the names", profile)
		}
		if info.Settings != nil && info.Settings.Template {
			return board, invalid("invalid_board", "%s is a template, which does not run and so cannot be a member", profile)
		}
		wanted[profile] = info.ID
	}
	upsert := func(v *visit) error {
		return v.exec(`INSERT INTO boards (name, description, worker_role, orchestrator_id, claim_ttl, max_runtime, failure_limit, max_running, created_at, last_seq)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, 0) ON CONFLICT (name) DO UPDATE
			SET description = $2, worker_role = $3, orchestrator_id = $4, claim_ttl = $5, max_runtime = $6, failure_limit = $7, max_running = $8`,
			name, settings.Description, string(settings.WorkerRole), wanted[settings.Orchestrator], int64(settings.ClaimTTL), int64(settings.MaxRuntime),
			settings.FailureLimit, settings.MaxRunning, time.Now())
	}
	err = b.writeAfter(ctx, name, upsert, func(v *visit) error {
		err := v.setMembers(wanted)
		board = v.board
		return err
	})
	return board, err
}

// Delete removes a board with all of its tasks.
func (b *Boards) Delete(ctx context.Context, name string) error {
	if err := adminOnly(ctx); err != nil {
		return err
	}
	return b.write(ctx, name, func(v *visit) error {
		if err := v.setMembers(nil); err != nil {
			return err
		}
		return v.exec(`DELETE FROM boards WHERE name = $1`, name)
	})
}

// Board returns a board's settings.
func (b *Boards) Board(ctx context.Context, name string) (Board, error) {
	v, err := b.read(ctx, name)
	if err != nil {
		return Board{}, err
	}
	return v.board, nil
}

// List returns up to limit of the boards that the actor sees, by name.
func (b *Boards) List(ctx context.Context, after string, limit int) ([]Board, error) {
	a, err := b.actorOf(ctx)
	if err != nil {
		return nil, err
	}
	names, err := store.Column[string](b.options.DB.ReadAll(ctx), `SELECT name FROM boards WHERE name > $2
		AND ($1 = '' OR name IN (SELECT board FROM board_members WHERE profile_id = $1)) ORDER BY name LIMIT $3`, a.profileID, after, limit)
	if err != nil {
		return nil, err
	}
	boards := make([]Board, 0, len(names))
	for _, name := range names {
		if board, err := b.Board(ctx, name); err == nil {
			boards = append(boards, board)
		} else if fault.As(err) == nil { // or it has gone since
			return nil, err
		}
	}
	return boards, nil
}
