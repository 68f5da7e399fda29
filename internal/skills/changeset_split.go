package skills

import (
	"bytes"
	"slices"
)

// Touches reports whether the set changes a skill, or merges another into it.
func (set ChangeSet) Touches(name string) bool {
	return slices.ContainsFunc(set.Steps, func(s step) bool { return s.Name == name })
}

// Split parts the changes to the named skills, with all that cannot go without them, from the rest. Each part can be applied alone.
func (set ChangeSet) Split(names []string) (chosen, rest ChangeSet) {
	taken := slices.DeleteFunc(slices.Clone(set.Steps), func(s step) bool { return !slices.Contains(names, s.Name) })
	isTaken := func(s step) bool { return ChangeSet{Steps: taken}.Touches(s.Name) }
	for i := 0; i < len(taken); i++ {
		for _, other := range set.Steps {
			if !isTaken(other) && (taken[i].reliesOn(other) || other.reliesOn(taken[i])) {
				taken = append(taken, other)
			}
		}
	}
	for _, s := range set.Steps { // in their own order
		if isTaken(s) {
			chosen.Steps = append(chosen.Steps, s)
		} else {
			rest.Steps = append(rest.Steps, s)
		}
	}
	return chosen, rest
}

// reliesOn is true of a merge and its successor, and of new text and a new skill that it names.
func (next step) reliesOn(other step) bool {
	for _, content := range next.Blobs {
		if other.Action == actionCreate && bytes.Contains(content, []byte(other.Name)) {
			return true
		}
	}
	return next.Into == other.Name
}
