package egress_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"bulkhead/internal/egress"
	"bulkhead/internal/store/storetest"
	"bulkhead/profiles"
)

func get(t *testing.T, client *http.Client, url string) (status int, body string) {
	t.Helper()
	response, err := client.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(data)
}

func TestProfilesNeverShareAConnection(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.RemoteAddr) }))
	defer server.Close()
	w, clients := storetest.NewWorld(t, ""), egress.NewClients()
	usedBy := map[string]string{}
	for _, name := range []string{"a", "b", "a", "b"} {
		client, err := clients.Trusted(w.Profile(name, ""))
		w.Must(err)
		_, connection := get(t, client, server.URL)
		if other := usedBy[connection]; other != "" && other != name {
			t.Errorf("%s used %s's connection", name, other)
		}
		usedBy[connection] = name
	}
	if _, err := clients.Trusted(w.Ctx); !errors.Is(err, profiles.ErrNoScope) {
		t.Errorf("with no scope: %v", err)
	}
}

func TestARedirectIsFollowedOnlyWithinItsOrigin(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the request left its origin") }))
	defer elsewhere.Close()
	mux := http.NewServeMux()
	mux.Handle("/away", http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	mux.Handle("/moved", http.RedirectHandler("/here", http.StatusTemporaryRedirect))
	mux.HandleFunc("/here", func(http.ResponseWriter, *http.Request) {})
	server := httptest.NewServer(mux)
	defer server.Close()
	for path, want := range map[string]int{"/away": http.StatusTemporaryRedirect, "/moved": http.StatusOK} {
		if status, _ := get(t, egress.NewClient(), server.URL+path); status != want {
			t.Errorf("%s answered %d, want %d", path, status, want)
		}
	}
}
