package profiles

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"bulkhead/internal/yamldoc"
)

// setting describes one key of a document. It is read from a field of Settings and that field's tags:
//
//	default  the value when the key is absent, as a user would write it
//	enum     the allowed words; off is the one that "off", "no" and "false" mean
//	range    the least and greatest number
//	check    a rule of textRule, for the text or for each item of a list or map
//	keys     the same for the keys of a map
type setting struct {
	name     string
	index    []int // of the field in its struct
	typ      reflect.Type
	optional bool       // a pointer: absent means off, not the defaults
	fields   []*setting // of a struct
	item     *setting   // of a list or map

	fallback    any
	enum        []string
	off         string
	least, most float64
	check, keys string
}

const largestNumber = 1e15 // a float64 holds every whole number up to here

var schema = sync.OnceValue(func() *setting { return describe(reflect.TypeFor[Settings](), "") })

func describe(typ reflect.Type, tag reflect.StructTag) *setting {
	s := &setting{typ: typ, most: largestNumber, off: tag.Get("off"), check: tag.Get("check"), keys: tag.Get("keys")}
	if typ.Kind() == reflect.Pointer {
		s.typ, s.optional = typ.Elem(), true
	}
	if words, ok := tag.Lookup("enum"); ok {
		s.enum = strings.Split(words, ",")
	}
	switch s.check {
	case "provider":
		s.enum = providers()
	case "toolset":
		s.enum = toolsets()
	}
	if least, most, ok := strings.Cut(tag.Get("range"), ","); ok {
		s.least, _ = strconv.ParseFloat(least, 64)
		s.most, _ = strconv.ParseFloat(most, 64)
	}
	if text, ok := tag.Lookup("default"); ok {
		s.fallback = new(validator).scalar(s, &yamldoc.Node{Kind: yamldoc.Scalar, Text: text}, place{})
	}

	switch s.typ.Kind() {
	case reflect.Slice, reflect.Map:
		s.item = describe(s.typ.Elem(), tag)
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(s.typ) {
			if !field.IsExported() || field.Anonymous {
				continue
			}
			child := describe(field.Type, field.Tag)
			child.name, _, _ = strings.Cut(field.Tag.Get("json"), ",")
			child.index = field.Index
			s.fields = append(s.fields, child)
		}
	}
	return s
}

// field returns nil for an unknown name.
func (s *setting) field(name string) *setting {
	if i := slices.IndexFunc(s.fields, func(f *setting) bool { return f.name == name }); i >= 0 {
		return s.fields[i]
	}
	return nil
}

func (s *setting) fieldNames() []string {
	names := make([]string, len(s.fields))
	for i, field := range s.fields {
		names[i] = field.name
	}
	return names
}

func (s *setting) isDuration() bool { return s.typ == reflect.TypeFor[Duration]() }

func joinPath(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

func itemPath(path string, index int) string { return path + "[" + strconv.Itoa(index) + "]" }
