package web

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/search"
)

func TestWebSearch(t *testing.T) {
	t.Parallel()
	var results []search.Result
	for i := range 30 {
		results = append(results, search.Result{Title: fmt.Sprint("Page ", i), URL: fmt.Sprint("https://site.test/", i), Snippet: "Tom's <b> & more"})
	}
	fake := model.Start(t, e2e.Obey)
	s := e2e.New(t, "").Start()
	put := func(profile, provider, url string) {
		s.PutProfile(profile, e2e.ModelAt(fake)+fmt.Sprintf("web_search: {provider: %s, url: %q}", provider, url))
	}
	sessions := 0
	ask := func(profile string, args e2e.Args) string {
		sessions++
		return s.Use(profile, fmt.Sprint("s", sessions), "web_search", args)
	}
	anything := e2e.Args{"query": "anything"}
	const key, newKey = "brave-key-number-one", "brave-key-number-two"
	searxng, brave := search.StartSearXNG(t, search.Behaviour{Results: results}), search.StartBrave(t, search.Behaviour{Results: results, Key: key})
	put("searxng", "searxng", searxng.URL+"/")
	put("brave", "brave", brave.URL)

	t.Run("without a provider there is no such tool, and without a key no request", func(t *testing.T) {
		s.PutProfile("none", e2e.ModelAt(fake))
		s.Ask("none", "s", "hello")
		if body := string(fake.Requests()[0].Body); strings.Contains(body, "web_search") || !strings.Contains(body, "web_fetch") {
			t.Errorf("the request is %s", body)
		}
		if e2e.Has(t, ask("brave", anything), "Error: ", "BRAVE_API_KEY"); len(brave.Requests()) != 0 {
			t.Error("a request went out without a key")
		}
	})
	s.SetSecret("brave", "BRAVE_API_KEY", key)

	t.Run("both services get the query as text and give the same list", func(t *testing.T) {
		const query = "c++ & 東京 #1 %20&format=csv"
		for profile, service := range map[string]*search.Server{"searxng": searxng, "brave": brave} {
			want := "1. Page 0\nhttps://site.test/0\nTom's <b> & more\n\n2. Page 1\nhttps://site.test/1\nTom's <b> & more"
			if got := ask(profile, e2e.Args{"query": query, "count": 2}); got != want || service.Requests()[0].Query != query {
				t.Errorf("%s got %q and gave %q", profile, service.Requests()[0].Query, got)
			}
			if got := ask(profile, e2e.Args{"query": "!!g bang", "count": 1000}); strings.Count(got, "site.test") != 20 {
				t.Errorf("%s with a large count gave %s", profile, got)
			}
			e2e.Has(t, ask(profile, e2e.Args{"query": " "}), "Error: give a query")
			e2e.Has(t, ask(profile, e2e.Args{"query": strings.Repeat("a ", 51)}), "Error: ", "50 words")
		}
	})
	t.Run("a new key is used at once, and a short rate limit is waited out", func(t *testing.T) {
		brave.Set(search.Behaviour{Key: newKey, Throttled: 1})
		e2e.Has(t, ask("brave", anything), "Error: ", "refused the key")
		s.SetSecret("brave", "BRAVE_API_KEY", newKey)
		e2e.Has(t, ask("brave", anything), "Nothing was found")
	})
	t.Run("a failure names its cause and not the service's address", func(t *testing.T) {
		for want, behaviour := range map[string]search.Behaviour{
			"add json to search.formats": {JSONOff: true}, "duckduckgo: CAPTCHA": {EnginesDown: true}, "HTTP 429": {Throttled: 1}, "Nothing was found": {},
		} {
			searxng.Set(behaviour)
			e2e.Has(t, ask("searxng", anything), want)
		}
		odd := serve(t, func(w http.ResponseWriter, r *http.Request) {
			switch strings.Split(r.URL.Path, "/")[1] {
			case "html":
				fmt.Fprint(w, "<html>")
			case "json":
				fmt.Fprint(w, `{"other": []}`)
			case "401":
				w.WriteHeader(http.StatusUnauthorized)
			case "429":
				w.Header().Set("Retry-After", "3600")
				w.WriteHeader(http.StatusTooManyRequests)
			default:
				panic(http.ErrAbortHandler)
			}
		})
		for path, want := range map[string]string{"html": "'s JSON", "json": "'s JSON", "401": "refused the key", "429": "try again later", "cut": "did not answer"} {
			for _, provider := range []string{"searxng", "brave"} {
				put(provider, provider, odd.URL+"/"+path)
				got := ask(provider, anything)
				if e2e.Has(t, got, "Error: ", want); strings.Contains(got, "127.0.0.1") {
					t.Errorf("the address is in %s", got)
				}
			}
		}
	})
}
