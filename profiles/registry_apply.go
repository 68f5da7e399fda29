package profiles

import (
	"context"
	"fmt"
	"maps"
	"slices"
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
