package profiles

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"bulkhead/internal/yamldoc"
)

const notExpanded = "${...} is not expanded; to use a variable's value as a secret, grant it under secret_sources, as in MODEL_KEY: {env: NAME}"

func (v *validator) scalar(s *setting, node *yamldoc.Node, at place) any {
	switch {
	case node.Kind == yamldoc.List, node.Kind == yamldoc.Map:
		return v.fail(at, `want a single value, not a list or a section; put text in quotes if it starts with [ or { or holds ": "`)
	case s.check == "prose":
		return node.Text
	case node.Kind == yamldoc.Null:
		return v.fail(at, "has no value; give one or remove it")
	case strings.Contains(node.Text, "${"):
		return v.fail(at, notExpanded)
	case s.check == "verbatim":
		return v.text(s, node.Text, at)
	}
	text := strings.TrimSpace(node.Text)
	switch {
	case s.isDuration():
		return v.duration(text, at)
	case s.enum != nil:
		return v.word(s, text, at)
	case s.typ.Kind() == reflect.String:
		return v.text(s, text, at)
	case s.typ.Kind() == reflect.Bool:
		if value, ok := parseBool(text); ok {
			return value
		}
		return v.fail(at, "want true or false")
	}
	return v.number(s, text, at)
}

func (v *validator) text(s *setting, text string, at place) any {
	if message := textRule(s.check, text, at.path); message != "" {
		return v.fail(at, message)
	}
	return text
}

func (v *validator) word(s *setting, text string, at place) any {
	word := strings.ToLower(text)
	if slices.Contains(s.enum, word) {
		return word
	}
	if on, ok := parseBool(word); ok && !on && s.off != "" {
		return s.off
	}
	return v.fail(at, unknownWord(s, word))
}

func (v *validator) duration(text string, at place) any {
	var d Duration
	if err := d.UnmarshalText([]byte(text)); err != nil {
		return v.fail(at, err.Error())
	}
	if time.Duration(d) < time.Second {
		return v.fail(at, "want a duration of 1s or more")
	}
	return text
}

var (
	decimal = regexp.MustCompile(`^\+?(\d+(_\d+)*(\.\d*)?|\.\d+)([eE][-+]?\d+)?$`)
	// In much of the world 128.000 is not 128.
	dottedThousands = regexp.MustCompile(`\.\d{3}$`)
)

func (v *validator) number(s *setting, text string, at place) any {
	whole := s.typ.Kind() != reflect.Float64
	number, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	switch valid := err == nil && decimal.MatchString(text) && number >= s.least && number <= s.most; {
	case whole && (!valid || number != math.Trunc(number) || dottedThousands.MatchString(text)):
		return v.fail(at, fmt.Sprintf("want a whole number from %.0f to %.0f, in plain digits", s.least, s.most))
	case !valid:
		return v.fail(at, "want a number that is not negative, such as 2.5, with no unit")
	}
	return json.Number(strconv.FormatFloat(number, 'f', -1, 64))
}

func parseBool(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}
