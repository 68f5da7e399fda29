package tools

import (
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"
)

func FuzzArgumentsAreReadOrRefused(f *testing.F) {
	for _, seed := range []string{`{"limit":" 5 "}`, `{"tasks":[{"goal":1}]}`, `{"Names":[1]}`, `{"env":{"a.b":[]}}`, `{"goal":{}}`, `{"limit":"1e999"}`, `[]`, `{`} {
		f.Add(seed)
	}
	type task struct{ Goal string }
	f.Fuzz(func(t *testing.T, arguments string) {
		var into struct {
			task
			Limit Number `json:"limit"`
			Tasks []task `json:"tasks"`
			Names []string
			Env   map[string]*string `json:"env"`
		}
		err := Call{Arguments: json.RawMessage(arguments)}.Decode(&into)
		if _, refused := errors.AsType[*Refusal](err); err != nil && (!refused || strings.Contains(err.Error(), `argument ""`)) {
			t.Errorf("the model cannot act on %q", err)
		}
		if limit := float64(into.Limit); err == nil && (!json.Valid([]byte(arguments)) || math.IsNaN(limit) || math.IsInf(limit, 0)) {
			t.Errorf("it was read as %+v", into)
		}
	})
}
