package profiles

import (
	"reflect"
	"slices"
	"strings"
)

// Value is one effective setting and where it comes from.
type Value struct {
	Path     string `json:"path"`
	Value    any    `json:"value"`
	Source   string `json:"source"`             // the profile or template that set it, or "default"
	Inactive bool   `json:"inactive,omitempty"` // it has no effect
}

// explain lists the effective values in the order of Settings, without those that are neither set nor have a default.
// It returns nil if the values cannot be known, as when a template is missing.
func explain(doc *document, lookup func(string) *document) []Value {
	chain, problems := ancestry(doc, lookup)
	if problems != nil {
		return nil
	}
	at := origin{flatten(chain)}
	settings := reflect.New(schema().typ).Elem()
	if fill(schema(), settings, at[0]) != nil {
		return nil
	}
	for _, link := range chain {
		at = append(at, link.tree)
	}
	e := explainer{chain: chain}
	e.walk(schema(), settings, "", at)
	for i, value := range e.values {
		e.values[i].Inactive = slices.ContainsFunc(inactivePaths(settings.Addr().Interface().(*Settings), doc.tree), func(key string) bool {
			return strings.HasPrefix(value.Path, key+".")
		})
	}
	return e.values
}

// origin is what stands at one path: first in the flattened tree, then in each document of the chain.
type origin []any

func (o origin) step(into func(tree any) any) origin {
	next := make(origin, len(o))
	for i, tree := range o {
		next[i] = into(tree)
	}
	return next
}

func (o origin) key(key string) origin {
	return o.step(func(tree any) any { return member(tree, key) })
}

func (o origin) item(index int) origin {
	return o.step(func(tree any) any {
		if list, _ := tree.([]any); index < len(list) {
			return list[index]
		}
		return nil
	})
}

type explainer struct {
	chain  []*document
	values []Value
}

func (e *explainer) walk(s *setting, value reflect.Value, path string, at origin) {
	switch value = reflect.Indirect(value); {
	case !value.IsValid():
	case s.fields != nil:
		for _, field := range s.fields {
			e.walk(field, value.FieldByIndex(field.index), joinPath(path, field.name), at.key(field.name))
		}
	case value.Kind() == reflect.Map:
		keys := value.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			e.walk(s.item, value.MapIndex(key), joinPath(path, key.String()), at.key(key.String()))
		}
	case value.Kind() == reflect.Slice && s.item.fields != nil && value.Len() > 0:
		for i := range value.Len() {
			e.walk(s.item, value.Index(i), itemPath(path, i), at.item(i))
		}
	case at[0] != nil:
		nearest := slices.IndexFunc(at[1:], func(set any) bool { return set != nil })
		e.add(path, value, e.chain[nearest].name())
	case !value.IsZero():
		e.add(path, value, "default")
	}
}

func (e *explainer) add(path string, value reflect.Value, source string) {
	shown := value.Interface()
	if d, ok := shown.(Duration); ok {
		shown = d.String()
	}
	e.values = append(e.values, Value{Path: path, Value: shown, Source: source})
}
