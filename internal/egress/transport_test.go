package egress_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"bulkhead/internal/egress"
	"bulkhead/internal/store/storetest"
)

// trusted returns a function that makes a new profile's client.
func trusted(t *testing.T) func(profile string) *http.Client {
	w, clients := storetest.NewWorld(t, ""), egress.NewClients()
	return func(profile string) *http.Client {
		client, err := clients.Trusted(w.Profile(profile, ""))
		w.Must(err)
		return client
	}
}

func send(ctx context.Context, client *http.Client, method, url string, body io.Reader) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return string(answer), err
}

func post(ctx context.Context, client *http.Client, url, body string) (string, error) {
	return send(ctx, client, http.MethodPost, url, strings.NewReader(body))
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.WriteHeader(http.StatusEarlyHints)
	if string(body) == "last" {
		w.Header().Set("Connection", "close")
	}
	_, _ = io.WriteString(w, r.RemoteAddr+" "+string(body))
}

func TestAConnectionIsUsedAgainOnlyIfItIsSound(t *testing.T) {
	long, clientOf := strings.Repeat("chunked ", 100_000), trusted(t)
	for scheme, start := range map[string]func(http.Handler) *httptest.Server{"http": httptest.NewServer, "https": httptest.NewTLSServer} {
		server, client := start(http.HandlerFunc(echo)), clientOf(scheme)
		t.Cleanup(server.Close)
		if scheme == "https" {
			egress.Trust(client, server.Certificate())
		}
		var last string
		step := func(body string, wantSame bool) {
			t.Helper()
			answer, err := post(t.Context(), client, server.URL, body)
			from, echoed, _ := strings.Cut(answer, " ")
			if err != nil || echoed != body || (from == last) != wantSame {
				t.Fatalf("%s: %.40q came back as %.40q, %v, over %s after %s", scheme, body, echoed, err, from, last)
			}
			last = from
		}
		step("first", false)
		step(long, true)
		step("", true)
		for server.CloseClientConnections(); !egress.SeesHangUp(client); {
			runtime.Gosched()
		}
		step("after the server hung up", false)
		step("last", true)
		step("after Connection: close", false)
		if left := egress.Age(t.Context(), client); left != 0 {
			t.Errorf("%d connections outlast their idle time", left)
		}
		step("after the idle time", false)

		unread, err := client.Post(server.URL, "text/plain", strings.NewReader(long))
		if err != nil {
			t.Fatal(err)
		}
		_ = unread.Body.Close()
		step("after an answer that was not read", false)
	}
}

func TestCallsAtOnceEachGetTheirOwnAnswer(t *testing.T) {
	server, client := httptest.NewServer(http.HandlerFunc(echo)), trusted(t)("a")
	defer server.Close()
	var all sync.WaitGroup
	for caller := range 100 {
		all.Go(func() {
			for size := range 5 {
				body := strings.Repeat(string(rune('0'+caller)), 1+size*700)
				if answer, err := post(t.Context(), client, server.URL, body); err != nil || !strings.HasSuffix(answer, " "+body) {
					t.Errorf("%.10q came back as %.40q, %v", body, answer, err)
				}
			}
		})
	}
	all.Wait()
}

func TestOnlyAGetIsRepeatedWhenAUsedConnectionGivesNoAnswer(t *testing.T) {
	clientOf := trusted(t)
	for method, want := range map[string]int64{http.MethodGet: 3, http.MethodPost: 2} {
		var calls atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			if calls.Add(1) == 2 {
				panic(http.ErrAbortHandler)
			}
		}))
		client := clientOf(strings.ToLower(method))
		_, first := send(t.Context(), client, method, server.URL, nil)
		_, second := send(t.Context(), client, method, server.URL, strings.NewReader(""))
		if first != nil || (second == nil) != (method == http.MethodGet) || calls.Load() != want {
			t.Errorf("%s: %v, then %v, in %d calls", method, first, second, calls.Load())
		}
		server.Close()
	}
}

func TestARefusalIsReadThoughTheUploadWasCutOff(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "too large", http.StatusRequestEntityTooLarge)
	}))
	defer server.Close()
	if answer, err := post(t.Context(), trusted(t)("a"), server.URL, strings.Repeat("x", 32<<20)); err != nil || answer != "too large\n" {
		t.Errorf("got %q, %v", answer, err)
	}
}

func TestARefusalIsReadFromAServerThatNeitherReadsNorHangsUp(t *testing.T) {
	clientOf := trusted(t)
	for scheme, start := range map[string]func(http.Handler) *httptest.Server{"http": httptest.NewServer, "https": httptest.NewTLSServer} {
		answered := make(chan struct{})
		server, client := start(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			_, _ = io.WriteString(conn, "HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\n")
			time.Sleep(400 * time.Millisecond) // longer than a server that has hung up is given
			_, _ = io.WriteString(conn, "no")
			<-answered
		})), clientOf(scheme)
		if server.TLS != nil {
			egress.Trust(client, server.Certificate())
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		if answer, err := post(ctx, client, server.URL, strings.Repeat("x", 32<<20)); err != nil || answer != "no" {
			t.Errorf("%s: got %q, %v", scheme, answer, err)
		}
		cancel()
		close(answered)
		server.Close()
	}
}

func TestBytesAfterAnAnswerDoNotSpoilTheNext(t *testing.T) {
	long := strings.Repeat("x", 12_000) // so that its end is read past our buffer, and the rest stays with TLS
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s\r\n", len(long), long)
		_, _ = io.Copy(io.Discard, conn)
	}))
	server.TLS = &tls.Config{DynamicRecordSizingDisabled: true}
	server.StartTLS()
	defer server.Close()
	client := trusted(t)("a")
	egress.Trust(client, server.Certificate())
	for range 3 {
		if answer, err := post(t.Context(), client, server.URL, "x"); answer != long {
			t.Fatalf("got %d bytes, %v", len(answer), err)
		}
	}
}

func TestAnAnswerIsAskedForUnpacked(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Header.Get("Accept-Encoding"))
	}))
	defer server.Close()
	if asked, err := post(t.Context(), trusted(t)("a"), server.URL, "x"); asked != "identity" {
		t.Errorf("got %q, %v", asked, err)
	}
}

func TestACallEndsWithItsContextOrItsBody(t *testing.T) {
	client, stopped := trusted(t)("a"), errors.New("stopped")
	for _, phase := range []string{"header", "body", "close"} {
		ctx, cancel := context.WithCancelCause(t.Context())
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if phase == "header" {
				cancel(stopped)
			} else {
				_ = http.NewResponseController(w).Flush()
			}
			<-r.Context().Done() // the client has hung up
		}))
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
		response, err := client.Do(request)
		if err == nil {
			go map[string]func(){"body": func() { cancel(stopped) }, "close": func() { _ = response.Body.Close() }}[phase]()
			_, err = io.ReadAll(response.Body)
		}
		if err == nil || errors.Is(err, stopped) == (phase == "close") {
			t.Errorf("%s: %v", phase, err)
		}
		server.Close()
		cancel(nil)
	}
}

func TestAnAnswerThatCannotBeTrustedIsAnError(t *testing.T) {
	stranger := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request reached a stranger") }))
	stranger.Config.ErrorLog = log.New(io.Discard, "", 0)
	stranger.StartTLS()
	defer stranger.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/header":
			w.Header().Set("Padding", strings.Repeat("x", 1<<20))
		case "/cut":
			w.Header().Set("Content-Length", "100")
		}
		_, _ = io.WriteString(w, "start")
	}))
	defer server.Close()
	client := trusted(t)("a")
	for address, want := range map[string]string{
		stranger.URL: "certificate", server.URL + "/header": "too large", server.URL + "/cut": "unexpected EOF",
		"ftp://" + server.Listener.Addr().String(): "not an http or https",
	} {
		if answer, err := post(t.Context(), client, address, "x"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s answered %q, %v; want an error about %q", address, answer, err, want)
		}
	}
}
