package openai

import (
	"encoding/json"
	"testing"
)

func TestANamelessCallDoesNotOverwriteACompleteOneWithNoID(t *testing.T) {
	var calls callList
	for _, piece := range []string{
		`{"index":0,"function":{"name":"memory","arguments":"{\"a\":1}"}}`,
		`{"index":0,"id":"k","function":{"arguments":"{}"}}`,
	} {
		var delta callDelta
		if err := json.Unmarshal([]byte(piece), &delta); err != nil {
			t.Fatal(err)
		}
		calls.add(delta)
	}
	if len(calls) != 2 || string(calls[0].arguments) != `{"a":1}` || calls[1].id != "k" {
		t.Errorf("got %d calls, the first with %s", len(calls), calls[0].arguments)
	}
}
