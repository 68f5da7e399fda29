package kanban

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/excerpt"
	"bulkhead/internal/fault"
	"bulkhead/internal/store"
)

// ImportedBoard is a board from elsewhere, with some of its tasks. It has no members until StartImported, so nothing on it runs.
type ImportedBoard struct {
	Source   string         `json:"source" minLength:"1" doc:"Stands for where it comes from"`
	Settings BoardSettings  `json:"settings"`
	Tasks    []ImportedTask `json:"tasks,omitempty" maxItems:"500" doc:"Each after its parents"`
}

// BoardArrival says where a board came from.
type BoardArrival struct {
	Name    string `json:"name"`
	Source  string `json:"source" doc:"Empty if it was not imported"`
	Started bool   `json:"started"`
}

// Arrivals lists every board.
func (b *Boards) Arrivals(ctx context.Context) ([]BoardArrival, error) {
	if err := adminOnly(ctx); err != nil {
		return nil, err
	}
	return store.Collect(b.options.DB.ReadAll(ctx), `SELECT b.name, coalesce(i.source, ''), coalesce(i.started, TRUE)
		FROM boards b LEFT JOIN imported_boards i ON i.board = b.name ORDER BY b.name`, nil, func(a *BoardArrival) []any { return []any{&a.Name, &a.Source, &a.Started} })
}

// Import makes the board if there is none, and adds the tasks that it lacks. It refuses a board of another source.
func (b *Boards) Import(ctx context.Context, name string, in ImportedBoard) (added int, err error) {
	s := in.Settings
	if err := cmp.Or(adminOnly(ctx), s.complete()); err != nil {
		return 0, err
	}
	if !boardName.MatchString(name) {
		return 0, invalid("invalid_board", "a board's name is 1 to 64 lower-case letters, digits, - and _, and starts with a letter or digit")
	}
	create := func(v *visit) error {
		made, err := v.tx.Exec(`INSERT INTO boards (name, description, worker_role, orchestrator_id, claim_ttl, max_runtime, failure_limit, max_running, created_at, last_seq)
			VALUES ($1, $2, $3, '', $4, $5, $6, $7, $8, 0) ON CONFLICT DO NOTHING`,
			name, excerpt.Chars(s.Description, maxNote), string(s.WorkerRole), int64(s.ClaimTTL), int64(s.MaxRuntime), s.FailureLimit, s.MaxRunning, time.Now())
		if err != nil || made == 0 {
			return err
		}
		return v.exec(`INSERT INTO imported_boards (board, source, members, orchestrator, started) VALUES ($1, $2, '', '', FALSE)`, name, in.Source)
	}
	err = b.writeAfter(ctx, name, create, func(v *visit) error {
		var stored string
		err := v.tx.Get(`SELECT members FROM imported_boards WHERE board = $1 AND source = $2`, store.Args{name, in.Source}, &stored)
		if errors.Is(err, store.ErrNoRows) {
			return conflict("board_exists", "there is a board %s already, which did not come from this folder and is kept; rename one of the two", name)
		} else if err != nil {
			return err
		}
		joined, complete := parseRoster(stored), true
		for _, member := range s.Members {
			if info, err := v.options.Profile(member); err == nil && joined[member] != info.ID {
				joined[member], complete = cmp.Or(joined[member], notJoined), false
			} else if err != nil && fault.As(err) == nil {
				return err
			}
		}
		if err := v.exec(`UPDATE imported_boards SET members = $2, orchestrator = $3, started = started AND $4 WHERE board = $1`, name, joined.String(), s.Orchestrator, complete); err != nil {
			return err
		}
		added = 0
		for _, task := range in.Tasks {
			isNew, err := v.importTask(task, s.Members)
			if err != nil {
				return err
			} else if isNew {
				added++
			}
		}
		return nil
	})
	return added, err
}

// StartImported has an imported board's members join it, each once. One that a later import brings joins at the next call.
func (b *Boards) StartImported(ctx context.Context, name string) error {
	if err := adminOnly(ctx); err != nil {
		return err
	}
	return b.write(ctx, name, func(v *visit) error {
		var members, orchestrator string
		err := v.tx.Get(`UPDATE imported_boards SET started = TRUE WHERE board = $1 AND NOT started RETURNING members, orchestrator`, store.Args{name}, &members, &orchestrator)
		if errors.Is(err, store.ErrNoRows) {
			return nil
		} else if err != nil {
			return err
		}
		joined, wanted := parseRoster(members), map[string]string{}
		for _, m := range v.board.members {
			wanted[m.name] = m.id
		}
		for member, former := range joined {
			info, err := v.options.Profile(member)
			if err != nil && fault.As(err) == nil {
				return err
			} else if err != nil || info.ID == former { // one that has left since stays out
				continue
			}
			if former != notJoined { // the name may have passed to a profile that was not imported
				if ours, err := v.exists(`SELECT 1 FROM imported_items i JOIN imported_boards b ON b.source = i.state
					WHERE i.profile_id = $1 AND i.kind = 'source' AND b.board = $2`, info.ID, name); err != nil {
					return err
				} else if !ours {
					continue
				}
			}
			wanted[member], joined[member] = info.ID, info.ID
			// It may have arrived after its tasks, or been deleted and imported again.
			err = v.exec(`UPDATE tasks SET assignee_id = $3, worker_id = CASE WHEN reviewing AND worker_id <> $4 THEN worker_id ELSE $3 END
				WHERE board = $1 AND assignee = $2 AND assignee_id IN ('', $4)`, name, member, info.ID, former)
			if err == nil && member == orchestrator {
				err = v.exec(`UPDATE boards SET orchestrator_id = $2 WHERE name = $1 AND orchestrator_id IN ('', $3)`, name, info.ID, former)
			}
			if err != nil {
				return err
			}
		}
		if err := v.exec(`UPDATE imported_boards SET members = $2 WHERE board = $1`, name, joined.String()); err != nil {
			return err
		}
		return v.setMembers(wanted)
	})
}

// roster has an imported board's members by name, each with the id under which it last joined. It is stored as NAME=ID words.
type roster map[string]string

const notJoined = "-"

func parseRoster(stored string) roster {
	r := roster{}
	for word := range strings.FieldsSeq(stored) {
		name, id, _ := strings.Cut(word, "=")
		r[name] = cmp.Or(id, notJoined)
	}
	return r
}

func (r roster) String() string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(r)) {
		words = append(words, name+"="+r[name])
	}
	return strings.Join(words, " ")
}
