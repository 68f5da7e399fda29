package admin_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
)

func chatRoutes() map[string]access {
	return map[string]access{
		"GET /api/v1/profiles/{p}/conversations":        {"owner chat", 200, ""},
		"GET /api/v1/profiles/{p}/conversations/search": {"owner chat", 200, ""},
	}
}

func TestConversationsAreListedAndFoundOnlyByThoseWhoMayReadThem(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Start()
		s.PutProfile("acme", echo)
		s.PutProfile("other", echo)
		ann, _ := s.Issue("chat", "acme")
		bob, _ := s.Issue("chat", "acme")
		s.Ask("acme", "a", "Green\n  tea")
		s.Ask("acme", "b", "Black tea")
		s.Ask("acme", "c", "Coffee")
		s.Ask("acme", "a", "and biscuits")
		ann.Ask("acme", "a", "Ann's tea")
		bob.Ask("acme", "a", "Bob's tea")
		s.Ask("other", "a", "A neighbour's tea")

		type found struct{ Title, Excerpt string }
		want := func(client *e2e.Client, route string, titles ...string) {
			t.Helper()
			var got []string
			for cursor := ""; ; {
				page := e2e.Decode[struct {
					Items []found
					Next  string
				}](client.Do("GET", at("acme", route)+"&cursor="+cursor, nil).Want(200))
				for _, item := range page.Items {
					got = append(got, item.Title)
				}
				if cursor = page.Next; cursor == "" {
					break
				}
			}
			if !slices.Equal(got, titles) {
				t.Errorf("%s gave %q, want %q", route, got, titles)
			}
		}
		want(s.Client, "conversations?limit=1", "Green tea", "Coffee", "Black tea")
		want(s.Client, "conversations?limit=1&of=others", "Bob's tea", "Ann's tea")
		want(ann, "conversations?limit=5", "Ann's tea")
		ann.Do("GET", at("acme", "conversations?of=others"), nil).WantProblem(403, "forbidden")
		for _, cursor := range []string{"x", "12", "12.%00"} {
			s.Do("GET", at("acme", "conversations?cursor="+cursor), nil).WantProblem(422, "invalid_cursor")
		}

		want(s.Client, "conversations/search?q=tea", "Bob's tea", "Ann's tea", "Black tea", "Green tea")
		want(s.Client, "conversations/search?q=BISC", "Green tea")
		want(s.Client, "conversations/search?q=black+coffee")
		want(s.Client, "conversations/search?q="+url.QueryEscape(`"tea*" & ('black':`+"\x00"), "Black tea")
		want(ann, "conversations/search?q=tea", "Ann's tea")
		want(ann, "conversations/search?q=bob")
		if hits := e2e.Items[found](s.Do("GET", at("acme", "conversations/search?q=biscuits"), nil)); !strings.Contains(hits[0].Excerpt, "and biscuits") {
			t.Errorf("the excerpt is %q", hits[0].Excerpt)
		}
		s.Do("DELETE", at("acme", "sessions", "b"), nil).Want(204)
		want(s.Client, "conversations/search?q=black")

		for tail, first := range map[int]int64{1: 4, 3: 2, 50: 1} {
			if items := e2e.Items[e2e.Message](s.Do("GET", at("acme", fmt.Sprint("sessions/a/messages?tail=", tail)), nil)); items[0].Seq != first {
				t.Errorf("the last %d items of 4 start at %d", tail, items[0].Seq)
			}
		}
	})
}
