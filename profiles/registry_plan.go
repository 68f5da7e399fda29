package profiles

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"bulkhead/internal/ids"
)

// plan works out what a set of documents would change.
type plan struct {
	registry       *Registry
	config, dryRun bool
	unless         func() error // may refuse it, while nothing else can change
	results        []Applied
	candidates     map[string]*candidate // the documents not refused so far
	fresh          map[string]*profile   // made for this plan
}

type candidate struct {
	doc    *document
	result *Applied
}

func (p *plan) document(name string) *document {
	if c := p.candidates[name]; c != nil {
		return c.doc
	}
	return p.registry.document(name)
}

func (p *plan) profile(name string) *profile {
	if existing, err := p.registry.find(name); err == nil {
		return existing
	}
	if p.fresh[name] == nil {
		p.fresh[name] = p.registry.newProfile(&Info{Record: Record{ID: ids.New(), Name: name, Created: time.Now()}})
	}
	return p.fresh[name]
}

func (p *plan) dropUnused() {
	for name, made := range p.fresh {
		if _, err := p.registry.find(name); err != nil {
			made.close(ErrDeleted)
		}
	}
}

// attempt resolves the candidates together. Refusing one can change what the others inherit,
// so the changes count only when it has refused none.
func (p *plan) attempt() (changes map[string]change, settled bool) {
	changes = map[string]change{}
	refused := map[string]Problems{}
	for name, c := range p.candidates {
		next, problems := p.draft(name, c)
		if len(problems) > 0 {
			refused[name] = problems
		} else if next.info != nil {
			changes[name] = next
		}
	}
	// An heir may be failing only because of a template that is about to be refused.
	for name, problems := range refused {
		if _, blamed := refused[p.nearestCandidate(name)]; !blamed || p.inCycle(name) {
			p.refuse(name, problems)
		}
	}
	if len(refused) > 0 {
		return nil, false
	}
	return changes, p.carryToHeirs(changes)
}

// draft returns the change that a candidate makes, with no info if it makes none.
func (p *plan) draft(name string, c *candidate) (change, Problems) {
	settings, problems := resolve(c.doc, p.document)
	if len(problems) > 0 {
		return change{}, problems
	}
	target := p.profile(name)
	old := target.info.Load()
	info := &Info{Record: old.Record, Settings: settings, document: &storedDocument{data: c.doc.encode(), parent: c.doc.extends()}}
	info.Document, info.Managed, info.Rejected = info.document.data, p.config, ""
	switch {
	case len(old.Document) == 0:
		c.result.Outcome = Created
	case !bytes.Equal(old.Document, info.Document):
		c.result.Outcome = Updated
	default:
		c.result.Outcome = Unchanged
		if old.Managed == info.Managed && old.Rejected == "" {
			return change{}, nil
		}
	}
	if check := p.registry.hooks.Check; check != nil {
		scope := &Scope{profile: target, tenure: target.tenure.Load(), run: Run{Kind: Upkeep}, draft: info}
		problems = check(context.WithValue(target.group.Attach(p.registry.root), scopeKey{}, scope))
		for i := range problems {
			problems[i] = c.doc.problem(problems[i].Path, problems[i].Message)
		}
	}
	return change{profile: target, info: info}, problems
}

func (p *plan) refuse(name string, problems Problems) {
	if c := p.candidates[name]; c != nil {
		c.result.Outcome, c.result.Problems = Refused, problems
		delete(p.candidates, name)
	}
}

// ancestors returns parent and the names that it extends, nearest first, each once.
func ancestors(parent string, lookup func(string) *document) (names []string) {
	for seen := map[string]bool{}; parent != "" && !seen[parent]; {
		seen[parent], names = true, append(names, parent)
		if doc := lookup(parent); doc != nil {
			parent = doc.extends()
		}
	}
	return names
}

// ancestorsOf needs a name that has a document.
func (p *plan) ancestorsOf(name string) []string {
	return ancestors(p.document(name).extends(), p.document)
}

func (p *plan) nearestCandidate(heir string) string {
	for _, name := range p.ancestorsOf(heir) {
		if p.candidates[name] != nil {
			return name
		}
	}
	return ""
}

func (p *plan) inCycle(name string) bool {
	chain := p.ancestorsOf(name)
	return len(chain) > 0 && chain[len(chain)-1] == name
}

// carryToHeirs adds the profiles that inherit a change. A change that would break one is refused.
func (p *plan) carryToHeirs(changes map[string]change) (settled bool) {
	for _, heir := range p.registry.all() {
		old := heir.info.Load()
		if _, changed := changes[heir.name]; changed {
			continue
		}
		for _, ancestor := range ancestors(old.document.extends(), p.document) {
			if c, changed := changes[ancestor]; !changed || c.inherited {
				continue
			}
			info := old.resolved(p.document)
			if info.Settings == nil && old.Settings != nil {
				p.refuse(ancestor, Problems{{Profile: ancestor, Message: fmt.Sprintf("this would break %s, which extends it: %s", heir.name, info.Broken)}})
				return false
			}
			changes[heir.name] = change{profile: heir, info: info, inherited: true}
			break
		}
	}
	return true
}

// recordRefusalsAndReleases keeps each refusal with its profile, which is made, set aside, if it
// is new. It releases the profiles that have left the file.
func (p *plan) recordRefusalsAndReleases(changes map[string]change) map[string]change {
	amend := func(target *profile, managed bool, rejected string) {
		info := *target.info.Load()
		if c, changed := changes[target.name]; changed {
			info = *c.info
		}
		info.Managed, info.Rejected = managed, rejected
		if info.document == nil && rejected != "" {
			info.Broken = rejected
		}
		changes[target.name] = change{profile: target, info: &info}
	}
	listed := map[string]bool{}
	for _, result := range p.results {
		listed[result.Name] = true
		if result.Outcome == Refused && result.Name != "" {
			amend(p.profile(result.Name), true, result.Problems.Error())
		}
	}
	if listed[""] {
		return changes // the document whose name could not be read may be any of them
	}
	for _, other := range p.registry.all() {
		if other.info.Load().Managed && !listed[other.name] {
			amend(other, false, "")
			p.results = append(p.results, Applied{Name: other.name, Outcome: Released})
		}
	}
	return changes
}
