package profiles

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"bulkhead/internal/ids"
)

// Outcome is what applying a document did.
type Outcome string

// The outcomes of a document.
const (
	Created   Outcome = "created"
	Updated   Outcome = "updated"
	Unchanged Outcome = "unchanged"
	Refused   Outcome = "refused"  // the profile, if there is one, keeps its old settings
	Released  Outcome = "released" // it left the --config file, and runs on as an ordinary profile
)

// Applied reports on one document.
type Applied struct {
	ID       string   `json:"-"` // of the profile, if there is one
	Name     string   `json:"name"`
	Outcome  Outcome  `json:"outcome"`
	Problems Problems `json:"problems,omitempty"`
}

// Put replaces the named profile's document. A refused one is returned as Problems.
func (r *Registry) Put(ctx context.Context, name string, data []byte) (Outcome, error) {
	return r.put(ctx, name, data, &plan{})
}

func (r *Registry) put(ctx context.Context, name string, data []byte, p *plan) (Outcome, error) {
	documents, err := parseFile(data, name)
	if err != nil {
		return Refused, err
	}
	if len(documents) > 1 {
		return Refused, Problems{{Line: documents[1].line, Message: "a second document starts here; use `bulkhead apply` or POST /api/v1/apply for several"}}
	}
	if doc := documents[0].doc; doc != nil && doc.name() != name {
		return Refused, Problems{{Path: "name", Line: doc.lines["name"], Message: fmt.Sprintf("is %q, but the path names %q; a profile cannot be renamed", doc.name(), name)}}
	}
	if info, err := r.Get(name); err == nil && info.Managed {
		return Refused, managed(name)
	}
	results, err := r.apply(ctx, p, documents)
	if err != nil {
		return Refused, err
	}
	if results[0].Outcome == Refused {
		return Refused, results[0].Problems
	}
	return results[0].Outcome, nil
}

// Apply applies each sound document of a file, whatever their order, and reports on all.
func (r *Registry) Apply(ctx context.Context, data []byte, dryRun bool) ([]Applied, error) {
	documents, err := parseFile(data, "")
	if err != nil {
		return nil, err
	}
	return r.apply(ctx, &plan{dryRun: dryRun}, documents)
}

// ApplyConfig applies the --config file, whose profiles can then be changed through it alone.
// A refusal is also kept with its profile. Nil means that there is no such file.
func (r *Registry) ApplyConfig(ctx context.Context, data []byte) ([]Applied, error) {
	var documents []parsedDocument
	if data != nil {
		var err error
		if documents, err = parseFile(data, ""); err != nil {
			return nil, err
		}
	}
	return r.apply(ctx, &plan{config: true}, documents)
}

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

func (r *Registry) apply(ctx context.Context, p *plan, documents []parsedDocument) (results []Applied, err error) {
	err = r.changeFresh(ctx, func() (err error) {
		if p.unless != nil {
			if err := p.unless(); err != nil {
				return err
			}
		}
		results, err = r.carryOut(ctx, p, documents)
		return err
	})
	return results, err
}

func (r *Registry) carryOut(ctx context.Context, p *plan, documents []parsedDocument) ([]Applied, error) {
	p.registry, p.results = r, make([]Applied, len(documents))
	p.candidates, p.fresh = map[string]*candidate{}, map[string]*profile{}
	defer p.dropUnused()
	for i, parsed := range documents {
		p.results[i] = Applied{Name: parsed.name, Outcome: Refused, Problems: parsed.problems}
		if info, err := r.Get(parsed.name); err == nil && info.Managed && !p.config {
			p.results[i].Problems = Problems{{Profile: parsed.name, Line: parsed.line, Message: managed(parsed.name).Error()}}
		} else if parsed.doc != nil {
			p.candidates[parsed.name] = &candidate{doc: parsed.doc, result: &p.results[i]}
		}
	}
	changes, settled := p.attempt()
	for !settled {
		changes, settled = p.attempt()
	}
	if p.config {
		changes = p.recordRefusalsAndReleases(changes)
	}
	if p.dryRun {
		return p.results, nil
	}
	var list []change
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		list = append(list, changes[name])
	}
	if err := r.commit(ctx, list); err != nil {
		return nil, err
	}
	for i, result := range p.results {
		if applied, err := r.find(result.Name); err == nil {
			p.results[i].ID = applied.id
			if result.Outcome == Unchanged && !p.config { // someone has acted, so what has failed gets another try
				r.announce([]change{{profile: applied}})
			}
		}
	}
	return p.results, nil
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
		if _, blamed := refused[p.nearestCandidate(p.document(name))]; !blamed || p.inCycle(name) {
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
	info := &Info{Record: old.Record, Settings: settings, document: &document{tree: c.doc.tree}}
	info.Document, info.Managed, info.Rejected = c.doc.encode(), p.config, ""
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

// ancestors returns the names that doc extends, nearest first, each once.
func ancestors(doc *document, lookup func(string) *document) (names []string) {
	seen := map[string]bool{}
	for doc != nil && doc.extends() != "" && !seen[doc.extends()] {
		seen[doc.extends()] = true
		names = append(names, doc.extends())
		doc = lookup(doc.extends())
	}
	return names
}

func (p *plan) nearestCandidate(doc *document) string {
	for _, name := range ancestors(doc, p.document) {
		if p.candidates[name] != nil {
			return name
		}
	}
	return ""
}

func (p *plan) inCycle(name string) bool {
	chain := ancestors(p.document(name), p.document)
	return len(chain) > 0 && chain[len(chain)-1] == name
}

// carryToHeirs adds the profiles that inherit a change. A change that would break one is refused.
func (p *plan) carryToHeirs(changes map[string]change) (settled bool) {
	for _, heir := range p.registry.all() {
		old := heir.info.Load()
		if _, changed := changes[heir.name]; changed || old.document == nil {
			continue
		}
		for _, ancestor := range ancestors(old.document, p.document) {
			if c, changed := changes[ancestor]; !changed || c.inherited {
				continue
			}
			info := resolved(old.Record, old.document, p.document)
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
