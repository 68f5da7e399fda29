package skills

import (
	"context"
	"maps"
	"slices"
	"sync"

	"bulkhead/internal/store"
	"bulkhead/internal/textfile"
)

const maxCandidates = 100

// Stage is a profile's skills as a review found them, with the changes that it has made. It stores none of those.
type Stage struct {
	Transitions []Transition
	Candidates  []Skill // those that no review has seen come first

	survey    *survey
	proposing bool // an owner decides, so a skill that something refers to may be edited

	mu     sync.Mutex
	drafts map[string]*draft
	merged map[string]string // the skill that absorbs each
	seen   map[sight]bool
}

func newStage(s *survey, transitions []Transition, proposing bool) *Stage {
	stage := &Stage{Transitions: transitions, survey: s, proposing: proposing, drafts: map[string]*draft{}, merged: map[string]string{}, seen: map[sight]bool{}}
	for _, reviewed := range []bool{false, true} {
		for _, skill := range s.own {
			if len(stage.Candidates) < maxCandidates && skill.inUse() && reviewed == (skill.reviewed == skill.digest) && s.protection(&skill) == "" {
				stage.Candidates = append(stage.Candidates, skill)
			}
		}
	}
	return stage
}

// HasNews reports whether a candidate is new or has changed since a review last saw it.
func (s *Stage) HasNews() bool {
	return len(s.Candidates) > 0 && s.Candidates[0].reviewed != s.Candidates[0].digest
}

// MarkReviewed records that a review has seen the candidates, but for those that have changed since.
func (s *Stage) MarkReviewed(tx *store.Tx) error {
	for _, skill := range s.Candidates {
		if _, err := tx.Exec(`UPDATE skills SET reviewed = $4 WHERE profile_id = $1 AND name = $2 AND version = $3`, skill.Name, skill.Version, skill.digest); err != nil {
			return err
		}
	}
	return nil
}

// find is Library.find on the stage.
func (s *Stage) find(name string) *Skill {
	var skill Skill
	own, shared := s.survey.find(name), slices.IndexFunc(s.survey.shared, func(other Skill) bool { return other.Name == name })
	switch {
	case shared >= 0 && !own.inUse():
		skill = s.survey.shared[shared]
	case own != nil:
		skill = *own
	case s.drafts[name] != nil:
		skill = Skill{Name: name, State: Active, Origin: Agent}
	default:
		return nil
	}
	if d := s.drafts[name]; d != nil {
		skill.Description = d.description
	}
	if into := s.merged[name]; into != "" {
		skill.State, skill.AbsorbedInto = Archived, into
	}
	return &skill
}

// open returns a skill's files as they are on the stage, in a draft that may be changed, and where the stored ones are.
func (s *Stage) open(ctx context.Context, skill *Skill) (d *draft, from reader, err error) {
	from = s.survey.library.read(ctx, skill.shelf)
	if staged := s.drafts[skill.Name]; staged != nil {
		return &draft{manifest: maps.Clone(staged.manifest), blobs: maps.Clone(staged.blobs), description: staged.description}, from, nil
	}
	d = &draft{description: skill.Description}
	d.manifest, err = from.manifest(skill.Name, skill.Version)
	return d, from, err
}

// namedIn returns the skills that a draft's new texts name. The survey knows of the stored ones.
func (s *Stage) namedIn(d *draft) (names []string) {
	for _, data := range d.usedBlobs() {
		if text, err := textfile.Decode(data); err == nil {
			names = s.survey.namesIn(text, names)
		}
	}
	slices.Sort(names)
	return names
}

func (s *Stage) hasRead(name string) bool { return s.seen[sight{name: name, path: MainFile}] }
