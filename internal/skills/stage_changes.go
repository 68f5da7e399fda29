package skills

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"bulkhead/internal/textfile"
)

// Revision is what a change set does to one skill.
type Revision struct {
	Skill  string `json:"skill"`
	Action string `json:"action" enum:"create,edit,merge"`
	Into   string `json:"into,omitempty" doc:"The skill that absorbs this one, which is archived"`
	Unread string `json:"unread,omitempty" doc:"The one of a merge's two skills that the review did not view"`
	Diff   string `json:"diff,omitempty" doc:"In the unified format. Lists leave it out"`
}

// Changes returns what the review has changed, as a set to apply and for people to read.
func (s *Stage) Changes(ctx context.Context) (set ChangeSet, revisions []Revision, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	own, err := s.survey.library.own(ctx)
	if err != nil {
		return set, nil, err
	}
	absorbers := slices.Collect(maps.Values(s.merged))
	// The merges come first, to make room under the limit on skills.
	rest := slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(absorbers), maps.Keys(s.drafts)))))
	for _, name := range append(slices.Sorted(maps.Keys(s.merged)), rest...) {
		next, before, after := step{Name: name, Action: actionCreate, Into: s.merged[name]}, manifest{}, s.drafts[name]
		if stored := s.survey.find(name); stored != nil {
			if before, err = own.manifest(name, stored.Version); err != nil {
				return set, nil, err
			}
			next.Action, next.Digest = actionEdit, stored.digest
		}
		switch {
		case next.Into != "":
			next.Action, after = actionMerge, &draft{}
		case after != nil && !maps.Equal(before, after.manifest):
			next.Manifest, next.Description, next.Blobs = after.manifest, after.description, after.usedBlobs()
		case slices.Contains(absorbers, name):
			next.Action = actionAbsorb
			set.Steps = append(set.Steps, next)
			continue
		default:
			continue
		}
		diff, err := diffOf(own, name, before, after)
		if err != nil {
			return set, nil, err
		}
		set.Steps, revisions = append(set.Steps, next), append(revisions, Revision{name, next.Action, next.Into, s.unread(name), diff})
	}
	return set, revisions, nil
}

// unread returns the side of a skill's merge that the review has not viewed, or "".
func (s *Stage) unread(name string) string {
	if into := s.merged[name]; into != "" {
		for _, side := range []string{name, into} {
			if !s.hasRead(side) {
				return side
			}
		}
	}
	return ""
}

// usedBlobs leaves out the contents that later edits have replaced.
func (d *draft) usedBlobs() map[string][]byte {
	used := map[string][]byte{}
	for _, e := range d.manifest {
		if data, found := d.blobs[e.Digest]; found {
			used[e.Digest] = data
		}
	}
	return used
}

func diffOf(own reader, name string, before manifest, after *draft) (string, error) {
	both := maps.Clone(before)
	maps.Copy(both, after.manifest)
	var diff strings.Builder
	for _, at := range both.paths() {
		if before[at] == after.manifest[at] {
			continue
		}
		labels, texts, binary := [2]string{"/dev/null", "/dev/null"}, [2]string{}, false
		for i, e := range []entry{before[at], after.manifest[at]} {
			if e.Digest == "" {
				continue
			}
			data, err := after.content(own, e)
			if err != nil {
				return "", err
			}
			labels[i] = fmt.Sprintf("%c/%s/%s", 'a'+i, name, at)
			texts[i], err = textfile.Decode(data)
			binary = binary || err != nil
		}
		if binary || texts[0] == texts[1] {
			fmt.Fprintf(&diff, "Files %s and %s differ\n", labels[0], labels[1])
		} else {
			diff.WriteString(udiff.Unified(labels[0], labels[1], texts[0], texts[1]))
		}
	}
	return diff.String(), nil
}
