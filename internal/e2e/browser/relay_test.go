package browser

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gorilla/websocket"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/browserbase"
)

func relayedPages() map[string]string {
	return map[string]string{
		"/form":   `<meta charset=utf-8><form method=post action=/own/again><input name=name value="Zoë"><input type=file name=none><button>Send</button><button formenctype=multipart/form-data>Parts</button></form>`,
		"/across": `<form method=post action=http://127.0.0.1:PORT/cookies><button>Post</button></form>`,
		"/calls": `<body><script>const far = "http://localhost:PORT", text = (...call) => fetch(...call).then(r => r.text(), () => "failed"), form = new FormData;
			form.append("file", new File(["uploaded"], "a.txt"));
			Promise.all(Object.entries({
				bytes: text("/own/body", {method: "PUT", body: new Uint8Array([0, 255])}), blob: text("/own/body", {method: "POST", body: new Blob(["blob"])}),
				file: text("/own/body", {method: "POST", body: form}).then(t => t.includes("uploaded")), empty: text("/own/body", {method: "POST", body: ""}),
				head: text("/own/packed", {method: "HEAD"}), omitted: text("/cookies", {credentials: "omit"}), odd: text("/echo?%zz|"),
				foreign: text(far + "/echo"), opaque: text(far + "/echo", {mode: "no-cors"}), shared: text(far + "/own/body", {method: "PUT", body: "x"}),
				large: text("/own/large"), many: Promise.all(Array.from({length: 50}, (_, i) => text("/echo?" + i))).then(all => new Set(all).size),
			}).map(async ([name, result]) => name + "=(" + await result + ")")).then(all => document.body.innerHTML = "<p>" + all.join("<p>") + "<p>Done")</script>`,
		"/polls": `Polling<script>for (let i = 0; i < 40; i++) fetch("/own/poll?" + i)</script>`,
	}
}

func serveRelayed(routes *http.ServeMux, polls *atomic.Int64) {
	routes.HandleFunc("/own/login", func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Set-Cookie"] = []string{"lax=1; Path=/; SameSite=Lax; Expires=Fri, 01 Jan 2100 00:00:00 GMT", "strict=2; Path=/; SameSite=Strict; HttpOnly"}
		http.Redirect(w, r, "/cookies", http.StatusFound)
	})
	routes.Handle("/own/again", http.RedirectHandler("/own/body", http.StatusTemporaryRedirect))
	routes.HandleFunc("/own/body", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
		w.Header().Set("Access-Control-Allow-Methods", "PUT")
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %q", r.Method, body)
	})
	routes.HandleFunc("/own/packed", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("X-Latin", "caf\xe9")
		packer := gzip.NewWriter(w)
		fmt.Fprint(packer, "Unpacked")
		_ = packer.Close()
	})
	routes.HandleFunc("/own/large", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 16<<20+1)) })
	routes.HandleFunc("/own/poll", func(_ http.ResponseWriter, r *http.Request) {
		polls.Add(1)
		defer polls.Add(-1)
		<-r.Context().Done()
	})
}

// meddle stands for a provider that changes or delays messages, and returns the address of its socket.
func meddle(t *testing.T, chromium string, change func(message []byte) []byte) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		browser, answer, err := websocket.DefaultDialer.Dial(chromium, nil)
		if err != nil {
			return
		}
		defer answer.Body.Close()
		defer browser.Close()
		client, err := (&websocket.Upgrader{}).Upgrade(w, r, nil)
		if err != nil {
			return
		}
		defer client.Close()
		pass := func(from, to *websocket.Conn) {
			for kind, data, err := from.ReadMessage(); err == nil; kind, data, err = from.ReadMessage() {
				_ = to.WriteMessage(kind, change(data))
			}
		}
		go pass(browser, client)
		pass(client, browser)
	}))
	t.Cleanup(server.Close)
	return "ws://" + server.Listener.Addr().String()
}

func TestPagesWorkWhenTheServerFetchesForARemoteBrowser(t *testing.T) {
	t.Parallel()
	r := newRig(t, e2e.New(t, ""), relayedPages())
	var polls atomic.Int64
	serveRelayed(r.site.more, &polls)
	chromium := browserbase.StartChromium(t)
	r.put("a", "timeout: 1m, provider: cdp, cdp_url: "+chromium)
	run := func(name string, test func(t *testing.T, c *chat)) {
		t.Run(name, func(t *testing.T) { test(t, r.chat(t, "a", "main")) })
	}

	run("cookies are set on a redirect and kept from another site", func(_ *testing.T, c *chat) {
		c.open("/own/login", "/cookies", "lax=1", "strict=2")
		c.do("navigate", e2e.Args{"url": strings.Replace(r.site.URL, "127.0.0.1", "localhost", 1) + "/across"}).click("Post", "Cookies: ()")
	})
	run("a form is posted through a redirect", func(_ *testing.T, c *chat) {
		c.open("/form").click("Send", "POST", "name=Zo%C3%AB")
		c.open("/form").click("Parts", "form-data", "Zoë")
	})
	run("scripts send bodies, and CORS holds", func(t *testing.T, c *chat) {
		c.open("/calls").await("snapshot", "Done")
		for _, want := range []string{`bytes=(PUT "\x00\xff")`, `blob=(POST "blob")`, "file=(true)", `empty=(POST "")`, "head=()", "omitted=(Cookies: ())", "odd=(Sent %zz|)",
			"foreign=(failed)", "opaque=()", `shared=(PUT "x")`, "large=(failed)", "many=(50)"} {
			if !strings.Contains(c.last, want) {
				t.Errorf("want %s in:\n%s", want, c.last)
			}
		}
		c.do("console", nil, "larger than the 16 MB")
	})
	run("a packed page is read, and an untrusted one explained", func(t *testing.T, c *chat) {
		c.open("/own/packed", "Unpacked")
		c.do("navigate", e2e.Args{"url": "https://" + r.site.host}, "did not load", "tls:")
	})
	run("requests that hang are bounded, and end with their page", func(t *testing.T, c *chat) {
		c.open("/polls", "Polling")
		e2e.Eventually(t, "the limit is reached", func() bool { return polls.Load() >= 32 })
		if c.do("snapshot", nil); polls.Load() > 32 {
			t.Errorf("%d requests are open at once", polls.Load())
		}
		c.open("/echo?left", "Sent left")
		e2e.Eventually(t, "they have ended", func() bool { return polls.Load() == 0 })
	})
	for name, replacement := range map[string]string{"refuses": `"proxyServer":1`, "ignores": `"other":1`} {
		t.Run("a provider that "+name+" the proxy gets no page", func(t *testing.T) {
			r.put(name, "timeout: 1m, provider: cdp, cdp_url: "+meddle(t, chromium, func(message []byte) []byte {
				return regexp.MustCompile(`"proxyServer":"[^"]*"`).ReplaceAll(message, []byte(replacement))
			}))
			r.chat(t, name, "main").open("/echo", "cut off from the network", "browser.direct: true").without("Sent")
		})
	}
}
