package slack

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

// spec is Slack's published Web API and event wrapper, which stopped in 2021. The zero value checks nothing.
type spec struct {
	Paths   map[string]map[string]struct{ Parameters []parameter }
	wrapper *jsonschema.Resolved
}

type parameter struct {
	Name, In, Type string
	Required       bool
}

// laterMethods are those that the spec lacks, as Slack's pages describe them.
func laterMethods() map[string][]parameter {
	return map[string][]parameter{
		"apps.connections.open":        {},
		"files.getUploadURLExternal":   {{Name: "filename", Required: true}, {Name: "length", Type: "integer", Required: true}},
		"files.completeUploadExternal": {{Name: "files", Required: true}, {Name: "channel_id"}, {Name: "thread_ts"}},
	}
}

var readSpec = sync.OnceValues(func() (s spec, err error) {
	dir := os.Getenv("BULKHEAD_TEST_SPECS")
	if dir == "" {
		return s, nil
	}
	read := func(name string, into any) error {
		data, err := os.ReadFile(filepath.Join(dir, name)) //nolint:gosec // the tester names the folder
		if err != nil {
			return err
		}
		return json.Unmarshal(data, into)
	}
	var wrapper jsonschema.Schema
	if err := errors.Join(read("slack-web-openapi-v2.json", &s), read("slack-event-wrapper.schema.json", &wrapper)); err != nil {
		return s, err
	}
	// Slack has since replaced it with authorizations.
	wrapper.Required = slices.DeleteFunc(wrapper.Required, func(name string) bool { return name == "authed_users" })
	s.wrapper, err = wrapper.Resolve(nil)
	return s, err
})

func loadSpec(t testing.TB) spec {
	t.Helper()
	s, err := readSpec()
	if err != nil {
		t.Fatalf("BULKHEAD_TEST_SPECS: %v", err)
	}
	return s
}

func (s spec) checkEvent(payload Object) error {
	if s.wrapper == nil {
		return nil
	}
	return s.wrapper.Validate(payload)
}

// checkCall ignores the spec's verbs, since every method also takes a POST.
func (s spec) checkCall(call Call) error {
	parameters, known := laterMethods()[call.Method]
	for _, operation := range s.Paths["/"+call.Method] {
		parameters, known = operation.Parameters, true
	}
	if !known && s.Paths == nil {
		return nil
	} else if !known {
		return fmt.Errorf("the Web API has no method %s", call.Method)
	}
	for _, p := range parameters {
		var err error
		switch value := call.Params.Get(p.Name); {
		case !call.Params.Has(p.Name):
			if p.Required && p.Name != "token" {
				err = errors.New("it is missing")
			}
		case p.Type == "boolean":
			_, err = strconv.ParseBool(value)
		case p.Type == "integer":
			_, err = strconv.Atoi(value)
		case p.Type == "number":
			_, err = strconv.ParseFloat(value, 64)
		}
		if err != nil {
			return fmt.Errorf("%s of %s: %w", p.Name, call.Method, err)
		}
	}
	for name := range call.Params {
		if !slices.ContainsFunc(parameters, func(p parameter) bool { return p.Name == name }) {
			return fmt.Errorf("%s has no parameter %s", call.Method, name)
		}
	}
	return nil
}
