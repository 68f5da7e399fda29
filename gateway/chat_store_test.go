package gateway

import (
	"testing"

	"bulkhead/internal/channel"
)

func TestOnlyAnEditOfAMessageInTheSamePollKeepsItInOneCommit(t *testing.T) {
	in := func(chat, message string, edited bool) arrival {
		return arrival{Inbound: channel.Inbound{From: channel.Address{Chat: chat}, Message: message, Edited: edited}}
	}
	for name, c := range map[string]struct {
		second arrival
		want   bool
	}{
		"its edit":                    {in("5", "1", true), true},
		"an edit of an older message": {in("5", "0", true), false},
		"the same id in another chat": {in("6", "1", true), false},
		"the message delivered again": {in("5", "1", false), false},
	} {
		if got := editsItself([]arrival{in("5", "1", false), c.second}); got != c.want {
			t.Errorf("with %s: %t", name, got)
		}
	}
}
