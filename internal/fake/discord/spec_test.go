package discord

import (
	"os"
	"testing"
)

func TestSpecRefusesWhatDiscordWould(t *testing.T) {
	if os.Getenv("BULKHEAD_TEST_SPECS") == "" {
		t.Skip("BULKHEAD_TEST_SPECS is not set")
	}
	for _, c := range []struct {
		route, body string
		valid       bool
	}{
		{CreateMessage, `{"content":"hi","message_reference":{"message_id":"1"}}`, true},
		{CreateMessage, `{"content":"hi","message_reference":{"message_id":1}}`, false},
		{CreateMessage, `{"components":[{"type":1,"components":[{"type":2,"style":99}]}]}`, false},
		{Callback, `{"type":77}`, false},
		{Typing, ``, true},
		{GetMe, `{}`, false},
		{"GET /nothing", ``, false},
	} {
		if err := checkAgainstSpec(c.route, []byte(c.body)); (err == nil) != c.valid {
			t.Errorf("%s %s: got %v", c.route, c.body, err)
		}
	}
}
