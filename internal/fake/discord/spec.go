package discord

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
)

// openAPI is Discord's description of its REST API.
type openAPI struct {
	Paths      map[string]map[string]json.RawMessage
	Components struct{ Schemas map[string]json.RawMessage }

	mu     sync.Mutex
	bodies map[string]*jsonschema.Resolved // by route; nil for one without a body
}

var loadSpec = sync.OnceValues(func() (*openAPI, error) {
	folder := os.Getenv("BULKHEAD_TEST_SPECS")
	if folder == "" {
		return nil, nil
	}
	data, err := os.ReadFile(filepath.Join(folder, "discord-openapi.json")) //nolint:gosec // the tester's own setting
	if err != nil {
		return nil, err
	}
	spec := &openAPI{bodies: map[string]*jsonschema.Resolved{}}
	return spec, json.Unmarshal(data, spec)
})

func checkAgainstSpec(route string, body []byte) error {
	spec, err := loadSpec()
	if spec == nil || err != nil {
		return err
	}
	schema, err := spec.bodyOf(route)
	switch {
	case err != nil || schema == nil && len(body) == 0:
		return err
	case schema == nil:
		return errors.New("the route takes no body")
	}
	var value any
	if err := json.Unmarshal(body, &value); err != nil {
		return err
	}
	return schema.Validate(value)
}

func (spec *openAPI) bodyOf(route string) (*jsonschema.Resolved, error) {
	spec.mu.Lock()
	defer spec.mu.Unlock()
	if resolved, known := spec.bodies[route]; known {
		return resolved, nil
	}
	method, path, _ := strings.Cut(route, " ")
	if route == Callback {
		path = strings.Replace(path, "webhook_token", "interaction_token", 1)
	}
	var operation struct {
		RequestBody struct {
			Content map[string]struct{ Schema json.RawMessage }
		}
	}
	if err := json.Unmarshal(spec.Paths[path][strings.ToLower(method)], &operation); err != nil {
		return nil, fmt.Errorf("the API has no such route: %w", err)
	}
	root := operation.RequestBody.Content["application/json"].Schema
	if root == nil {
		return nil, nil
	}
	definitions := map[string]*jsonschema.Schema{}
	schema, err := spec.parse(root, definitions)
	if err != nil {
		return nil, err
	}
	schema.Defs = definitions
	resolved, err := schema.Resolve(nil)
	if err == nil {
		spec.bodies[route] = resolved
	}
	return resolved, err
}

var componentRef = regexp.MustCompile(`#/components/schemas/(\w+)`)

// parse adds what a schema refers to to definitions.
func (spec *openAPI) parse(raw []byte, definitions map[string]*jsonschema.Schema) (*jsonschema.Schema, error) {
	for _, match := range componentRef.FindAllSubmatch(raw, -1) {
		name := string(match[1])
		if _, seen := definitions[name]; seen {
			continue
		}
		definitions[name] = nil
		definition, err := spec.parse(spec.Components.Schemas[name], definitions)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		definitions[name] = definition
	}
	schema := &jsonschema.Schema{}
	return schema, json.Unmarshal(componentRef.ReplaceAll(raw, []byte("#/$$defs/$1")), schema)
}
