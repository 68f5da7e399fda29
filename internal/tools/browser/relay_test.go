package browser

import (
	"errors"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"
)

func TestEveryPartOfAWaitingRequestCountsAgainstTheMemoryLimit(t *testing.T) {
	half := strings.Repeat("x", maxHeldBytes/2+1)
	for part, request := range map[string]*network.Request{"address": {URL: half}, "header": {Headers: network.Headers{"X-Large": half}}} {
		r := &relay{pending: map[int]*errand{}}
		accept := func() error {
			return r.accept(&errand{EventRequestPaused: &fetch.EventRequestPaused{Request: request}})
		}
		if first, second := accept(), accept(); first != nil || !errors.Is(second, errTooMuchHeld) {
			t.Errorf("a large %s, twice: %v, then %v", part, first, second)
		}
	}
}
