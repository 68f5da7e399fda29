package gateway

import (
	"strings"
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

func TestACommitSplitsNoAlbumOfItsPoll(t *testing.T) {
	for albums, want := range map[string]int{"-": 1, "---": 2, "--aa": 2, "-a--a-": 5, "a-b-a-b-": 7} {
		var arrivals []arrival
		for _, album := range strings.Split(albums, "") {
			arrivals = append(arrivals, arrival{Inbound: channel.Inbound{Album: strings.Trim(album, "-")}})
		}
		if got := withWholeAlbums(arrivals, 2); got != want {
			t.Errorf("of %s it takes %d, want %d", albums, got, want)
		}
	}
}
