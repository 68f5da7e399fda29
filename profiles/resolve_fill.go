package profiles

import (
	"encoding/json"
	"reflect"
)

// misfit is a value that the schema has no place for, as in a document that another version stored.
type misfit struct{ path string }

func (m *misfit) under(key string) *misfit {
	if m.path == "" {
		return &misfit{showKey(key)}
	}
	return &misfit{showKey(key) + "." + m.path}
}

// fill sets target from a document's tree and the defaults. Unlike a trip through JSON,
// it lets every profile share the text of a template's soul.
func fill(s *setting, target reflect.Value, value any) *misfit {
	if value == nil {
		value = s.fallback
	}
	if value == nil && (s.optional || s.fields == nil) {
		return nil
	}
	if s.optional {
		target.Set(reflect.New(s.typ))
		target = target.Elem()
	}
	switch kind := s.typ.Kind(); value := value.(type) {
	case nil:
		return fillStruct(s, target, nil)
	case map[string]any:
		switch kind {
		case reflect.Struct:
			return fillStruct(s, target, value)
		case reflect.Map:
			return fillMap(s, target, value)
		}
	case []any:
		if kind == reflect.Slice {
			return fillList(s, target, value)
		}
	case bool:
		if kind == reflect.Bool {
			target.SetBool(value)
			return nil
		}
	case string:
		if kind == reflect.String {
			target.SetString(value)
			return nil
		}
		if d, ok := target.Addr().Interface().(*Duration); ok && d.UnmarshalText([]byte(value)) == nil {
			return nil
		}
	case json.Number:
		if whole, err := value.Int64(); err == nil && target.CanInt() && !s.isDuration() {
			target.SetInt(whole)
			return nil
		}
		if number, err := value.Float64(); err == nil && target.CanFloat() {
			target.SetFloat(number)
			return nil
		}
	}
	return &misfit{}
}

func fillStruct(s *setting, target reflect.Value, tree map[string]any) *misfit {
	for key := range tree {
		if s.field(key) == nil {
			return new(misfit).under(key)
		}
	}
	for _, field := range s.fields {
		if err := fill(field, target.FieldByIndex(field.index), tree[field.name]); err != nil {
			return err.under(field.name)
		}
	}
	if section, ok := target.Addr().Interface().(presetter); ok {
		section.preset(tree)
	}
	return nil
}

func fillMap(s *setting, target reflect.Value, tree map[string]any) *misfit {
	target.Set(reflect.MakeMapWithSize(s.typ, len(tree)))
	for key, value := range tree {
		item := reflect.New(s.typ.Elem()).Elem()
		if err := fill(s.item, item, value); err != nil {
			return err.under(key)
		}
		target.SetMapIndex(reflect.ValueOf(key), item)
	}
	return nil
}

func fillList(s *setting, target reflect.Value, list []any) *misfit {
	target.Set(reflect.MakeSlice(s.typ, len(list), len(list)))
	for i, value := range list {
		if err := fill(s.item, target.Index(i), value); err != nil {
			return err
		}
	}
	return nil
}
