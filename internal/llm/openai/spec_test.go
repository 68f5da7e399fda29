package openai

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bulkhead/internal/llm"
)

// schema is the part of JSON Schema that says which fields exist and what they hold.
type schema struct {
	Ref                  string `json:"$ref"`
	Type                 any
	Enum                 []any
	Required             []string
	Properties           map[string]schema
	Items                *schema
	AllOf, AnyOf, OneOf  []schema
	AdditionalProperties any
}

type spec map[string]schema

// flatten resolves references and merges allOf.
func (sp spec) flatten(s schema) schema {
	if s.Ref != "" {
		return sp.flatten(sp[path.Base(s.Ref)])
	}
	for _, part := range s.AllOf {
		part = sp.flatten(part)
		merged := map[string]schema{}
		maps.Copy(merged, s.Properties)
		maps.Copy(merged, part.Properties)
		s.Type, s.Properties, s.Required = part.Type, merged, slices.Concat(s.Required, part.Required)
	}
	return s
}

// check is stricter than the schema in one way: a field that it does not list is an error.
func (sp spec) check(s schema, value any) error {
	s = sp.flatten(s)
	if choices := slices.Concat(s.AnyOf, s.OneOf); len(choices) > 0 {
		if !slices.ContainsFunc(choices, func(choice schema) bool { return sp.check(choice, value) == nil }) {
			return fmt.Errorf("%v fits no alternative", value)
		}
		return nil
	}
	kind := map[string]string{
		"<nil>": "null", "bool": "boolean", "float64": "integer", "string": "string",
		"[]interface {}": "array", "map[string]interface {}": "object",
	}[fmt.Sprintf("%T", value)]
	if !strings.Contains(fmt.Sprint(s.Type), kind) || s.Enum != nil && !slices.Contains(s.Enum, value) {
		return fmt.Errorf("%v is not %v %v", value, s.Type, s.Enum)
	}
	items, _ := value.([]any)
	for _, item := range items {
		if err := sp.check(*s.Items, item); err != nil {
			return err
		}
	}
	fields, _ := value.(map[string]any)
	for _, name := range s.Required {
		if _, ok := fields[name]; !ok {
			return fmt.Errorf("%s is missing", name)
		}
	}
	for name, field := range fields {
		if property, listed := s.Properties[name]; listed {
			if err := sp.check(property, field); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		} else if s.AdditionalProperties != true {
			return fmt.Errorf("%s is unknown", name)
		}
	}
	return nil
}

func TestRequestsFitOpenAIsSpecification(t *testing.T) {
	dir := os.Getenv("BULKHEAD_TEST_SPECS")
	if dir == "" {
		t.Skip("BULKHEAD_TEST_SPECS is not set")
	}
	data, err := os.ReadFile(filepath.Join(dir, "openai-openapi.json"))
	if err != nil {
		t.Fatal(err)
	}
	var document struct{ Components struct{ Schemas spec } }
	if err := json.Unmarshal(data, &document); err != nil {
		t.Fatal(err)
	}
	schemas := document.Components.Schemas
	req := answered(llm.Response{Calls: []llm.Call{{ID: "a", Name: "f", Arguments: "{}"}}})
	req.System, req.Tools[0].Description = "Be brief.", "Does it."
	req.Messages = append(req.Messages, llm.Message{Role: llm.Assistant, Text: "Done."})
	for q, fits := range map[quirks]bool{
		presetQuirks("openai"): true, presetQuirks("openai-compatible"): true, {noReasoningEffort: true}: true,
		presetQuirks("deepseek"): false, presetQuirks("gemini"): false, // they add fields of their own
	} {
		body, err := encodeRequest(llm.Endpoint{Model: "m", MaxOutputTokens: 50}, req, q)
		var value any
		if err != nil || json.Unmarshal(body, &value) != nil {
			t.Fatalf("%v: %s", err, body)
		}
		if err := schemas.check(schemas["CreateChatCompletionRequest"], value); (err == nil) != fits {
			t.Errorf("%+v: %v\n%s", q, err, body)
		}
	}
}
