package tools

import (
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Decode reads the arguments into a struct, or returns a Refusal that names the one at fault.
// Unknown arguments are ignored, since prompts written for other agents pass some.
func (c Call) Decode(into any) error {
	err := json.Unmarshal(c.Arguments, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		name, typ := argumentAt(reflect.TypeOf(into), wrong.Field)
		if typ.Kind() == reflect.Slice && typ != wrong.Type {
			return Refuse("not run: each item of the argument %q must be %s", name, describe(wrong.Type))
		}
		return Refuse("not run: the argument %q must be %s", name, describe(wrong.Type))
	}
	if err != nil {
		return Refuse("not run: the arguments must be one JSON object")
	}
	return nil
}

// argumentAt follows a decoder's path, which has Go's names for embedded and untagged fields, to the parameter's own name.
func argumentAt(typ reflect.Type, path string) (string, reflect.Type) {
	var names []string
	for step := range strings.SplitSeq(path, ".") {
		for typ.Kind() == reflect.Pointer || typ.Kind() == reflect.Slice || typ.Kind() == reflect.Map {
			typ = typ.Elem()
		}
		field := reflect.StructField{Type: typ}
		if typ.Kind() == reflect.Struct {
			for candidate := range typ.Fields() {
				if tagged, _, _ := strings.Cut(candidate.Tag.Get("json"), ","); cmp.Or(tagged, candidate.Name) == step {
					field = candidate
				}
			}
		}
		if typ = field.Type; !field.Anonymous {
			names = append(names, strings.ToLower(step))
		}
	}
	return strings.Join(names, "."), typ
}

func describe(typ reflect.Type) string {
	switch typ.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "an object"
	default:
		return "a number"
	}
}

// Number is a numeric argument. It also takes one in quotes, as small models write it.
type Number float64

// UnmarshalJSON implements json.Unmarshaler.
func (n *Number) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil && text != "" {
		data = []byte(strings.TrimSpace(text))
	}
	if json.Unmarshal(data, (*float64)(n)) != nil {
		return &json.UnmarshalTypeError{Value: strconv.Quote(text), Type: reflect.TypeFor[float64]()}
	}
	return nil
}

// Without refuses a call that sets one of the named arguments, which other agents' tools have and this one cannot honour.
// An empty value sets nothing.
func (c Call) Without(names ...string) error {
	var given map[string]any
	if err := c.Decode(&given); err != nil {
		return err
	}
	for _, name := range names {
		value, _ := json.Marshal(given[name]) // it has just been decoded
		if !slices.Contains([]string{`null`, `false`, `0`, `""`, `[]`, `{}`}, string(value)) {
			return Refuse("not run: the argument %q is not supported here; leave it out, if the request can do without", name)
		}
	}
	return nil
}
