package inlets

import (
	"encoding/json"
	"errors"
	"os"
	"path"
	"path/filepath"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

var openAISchemas = sync.OnceValues(func() (object, error) {
	data, err := os.ReadFile(filepath.Join(os.Getenv("BULKHEAD_TEST_SPECS"), "openai-openapi.json"))
	var document struct{ Components struct{ Schemas object } }
	err = errors.Join(err, json.Unmarshal(data, &document))
	return document.Components.Schemas, err
})

// conforms checks JSON against a schema of OpenAI's specification, if that is at hand.
func conforms(t *testing.T, name, text string) {
	t.Helper()
	if os.Getenv("BULKHEAD_TEST_SPECS") == "" {
		return
	}
	if err := validate(name, text); err != nil {
		t.Fatalf("not a %s: %.1000v\n%s", name, err, text)
	}
}

func validate(name, text string) error {
	all, err := openAISchemas()
	if err != nil {
		return err
	}
	data, _ := json.Marshal(inline(all[name], all)) // it came from JSON
	var schema jsonschema.Schema
	var value any
	if err := errors.Join(json.Unmarshal(data, &schema), json.Unmarshal([]byte(text), &value)); err != nil {
		return err
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		return err
	}
	return resolved.Validate(value)
}

// inline resolves references, and writes OpenAPI's nullable as JSON Schema does.
func inline(value any, all object) any {
	switch value := value.(type) {
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = inline(item, all)
		}
		return items
	case object:
		schema := object{}
		for key, inner := range value {
			schema[key] = inline(inner, all)
		}
		if ref, found := value["$ref"].(string); found {
			schema = inline(all[path.Base(ref)], all).(object)
		}
		if value["nullable"] == true {
			return object{"anyOf": []any{schema, object{"type": "null"}}}
		}
		return schema
	}
	return value
}

func TestTheSpecificationRefusesAnAnswerThatLacksAField(t *testing.T) {
	if os.Getenv("BULKHEAD_TEST_SPECS") == "" {
		t.Skip("BULKHEAD_TEST_SPECS is not set")
	}
	const head = `{"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {}`
	conforms(t, "CreateChatCompletionStreamResponse", head+`, "finish_reason": null}]}`)
	if validate("CreateChatCompletionStreamResponse", head+`}]}`) == nil {
		t.Fatal("a chunk with no finish_reason passes")
	}
}
