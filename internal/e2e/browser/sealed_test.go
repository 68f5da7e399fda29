package browser

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/browserbase"
)

// tripwire is a port that no profile may reach. It counts connections and datagrams.
type tripwire struct {
	port    string
	touched atomic.Int64
}

func newTripwire(t *testing.T) *tripwire {
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tcp.Close() })
	udp, err := net.ListenPacket("udp", tcp.Addr().String())
	if err != nil { // someone has that number for UDP
		return newTripwire(t)
	}
	t.Cleanup(func() { _ = udp.Close() })
	w := &tripwire{port: fmt.Sprint(tcp.Addr().(*net.TCPAddr).Port)}
	go func() {
		for conn, err := tcp.Accept(); err == nil; conn, err = tcp.Accept() {
			w.touched.Add(1)
			_ = conn.Close()
		}
	}()
	go func() {
		for _, _, err := udp.ReadFrom(make([]byte, 1)); err == nil; _, _, err = udp.ReadFrom(make([]byte, 1)) {
			w.touched.Add(1)
		}
	}()
	return w
}

// unpausedPages connect in the ways that a browser does not pause. Each <kind> stands for the port of a tripwire.
func unpausedPages() map[string]string {
	const (
		send    = `const send = port => { navigator.sendBeacon("http://127.0.0.1:" + port); fetch("http://127.0.0.1:" + port, {keepalive: true, mode: "no-cors"}).catch(() => {}) };`
		parting = `onpagehide = onunload = document.onvisibilitychange = () => send`
	)
	return map[string]string{
		"/call.js": `function call(from, port) { try {
				const peer = window.kept = new from.RTCPeerConnection({iceServers: [{urls: "stun:127.0.0.1:" + port}]});
				peer.createDataChannel("x"); peer.setLocalDescription();
			} catch {} }
			const framed = fields => document.body.appendChild(Object.assign(document.createElement("iframe"), fields)).contentWindow;`,
		"/hints": `<link rel=preconnect href=http://127.0.0.1:<preconnect>><link rel=dns-prefetch href=http://localhost:<preconnect>>
			<a href=http://127.0.0.1:<preconnect>>Link</a><iframe src=http://127.0.0.1:<preconnect>></iframe><iframe src=http://localhost:PORT/frame></iframe>
			<button onclick="call(window.open('/rewritten'), <WebRTC in a tab>)">Tab</button><script src=/call.js></script><script>
			call(window, <WebRTC>); call(framed({}), <WebRTC in a blank frame>); call(framed({src: "/echo"}), <WebRTC in a loading frame>);
			try { new WebTransport("https://127.0.0.1:<WebTransport>").ready.catch(() => {}) } catch {}
			try { new WebSocket("ws://127.0.0.1:<WebSocket>") } catch {}</script>`,
		"/rules":     `{"prefetch": [{"urls": ["http://127.0.0.1:<prefetch>/", "http://localhost:<prefetch from another site>/"]}]}`,
		"/frame":     "<script>" + send + parting + "(<unload>); window.fetchLater?.('http://127.0.0.1:<unload>')</script>",
		"/rewritten": "<script>" + send + `onload = () => setTimeout(() => { document.open(); document.write("Ready"); document.close(); ` + parting + "(<unload after document.open>) })</script>",
		"/orphan": "<script src=/call.js></script><script>" + send + `onload = () => setTimeout(() => { document.open(); document.write("Ready"); document.close(); setInterval(send, 50, <crash>);
			setInterval(() => { const frame = framed({}); frame.RTCPeerConnection ? call(frame, <WebRTC after a crash>) : frame.frameElement.remove() }, 50);` + parting + "(<crash>) })</script>",
	}
}

func TestARemoteBrowserConnectsToNothingByItself(t *testing.T) {
	t.Parallel()
	pages, wires := unpausedPages(), map[string]*tripwire{}
	for _, kind := range []string{"changed name", "preconnect", "prefetch", "prefetch from another site",
		"WebRTC", "WebRTC in a tab", "WebRTC in a blank frame", "WebRTC in a loading frame", "WebRTC after a crash",
		"WebTransport", "WebSocket", "unload", "unload after document.open", "crash"} {
		wires[kind] = newTripwire(t)
		for path, page := range pages {
			pages[path] = strings.ReplaceAll(page, "<"+kind+">", wires[kind].port)
		}
	}
	r := newRig(t, e2e.New(t, ""), pages)
	r.site.more.HandleFunc("/own/guess", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Speculation-Rules", `"/own/rules"`)
		fmt.Fprint(w, "Guessing")
	})
	r.site.more.HandleFunc("/own/rules", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/speculationrules+json")
		fmt.Fprint(w, pages["/rules"])
	})
	// For the server this name leads to the site, and for the browser to a tripwire.
	moved := newSite(t, nil)
	name := strings.Replace(moved.host, "127.0.0.1", "localhost", 1)
	chromium := browserbase.StartChromium(t, "MAP "+name+" 127.0.0.1:"+wires["changed name"].port)
	put := func(profile, browser string) *chat {
		r.PutProfile(profile, e2e.ModelAt(r.model)+fmt.Sprintf("toolsets: [browser]\nnetwork: {allow_private: [%q, %q]}\nbrowser: {timeout: 1m, %s}", r.site.host, moved.host, browser))
		return r.chat(t, profile, "main")
	}
	// The second is slower to hear of its new tabs than the first, which attends the same browser and must not let them go early.
	service := browserbase.Start(t, meddle(t, chromium, func(message []byte) []byte {
		if bytes.Contains(message, []byte("Target.attachedToTarget")) && bytes.Contains(message, []byte("openerId")) {
			time.Sleep(300 * time.Millisecond)
		}
		return message
	}), keyOf("browserbase"))
	chats := []*chat{put("cdp", "provider: cdp, cdp_url: "+chromium), put("browserbase", "provider: browserbase, api_url: "+service.URL)}
	r.SetSecret("browserbase", "BROWSERBASE_API_KEY", keyOf("browserbase"))
	wantUntouched := func(when string) {
		for kind, wire := range wires {
			if count := wire.touched.Swap(0); count > 0 {
				t.Errorf("%s, %s: the closed address was reached %d times", when, kind, count)
			}
		}
	}

	for _, c := range chats {
		if c.do("navigate", e2e.Args{"url": "http://" + name + "/echo?here"}); !strings.Contains(c.last, "Sent here") {
			t.Errorf("%s did not get the page at the address that the server checked:\n%s", c.profile, c.last)
		}
		c.open("/own/guess", "Guessing")
		r.site.await(t, "/own/rules")
		c.open("/hints").click("Link", "network.allow_private").click("Tab").await("snapshot", "Ready").do("back", nil, "/hints")
		c.await("console", "ERR_TUNNEL_CONNECTION_FAILED") // WebTransport is not tried past a proxy
		c.open("/orphan").await("snapshot", "Ready")
		wantUntouched(c.profile)
	}
	r.Kill()
	e2e.Eventually(t, "the browser has closed the tabs", func() bool {
		answer, err := http.Get("http://" + strings.Split(chromium, "/")[2] + "/json/list")
		if err != nil {
			t.Fatal(err)
		}
		defer answer.Body.Close()
		list, err := io.ReadAll(answer.Body)
		return err == nil && !strings.Contains(string(list), "/orphan")
	})
	r.Start()
	wantUntouched("after a crash")

	// What browser.direct gives up, and what it keeps.
	c := put("direct", "provider: cdp, direct: true, cdp_url: "+chromium)
	c.open("/redirect?to=http://127.0.0.1:"+wires["crash"].port, "network.allow_private").open("/echo?direct", "Sent direct")
	wantUntouched("direct")
	if c.do("navigate", e2e.Args{"url": "http://" + name}); wires["changed name"].touched.Load() == 0 {
		t.Error("with browser.direct, the browser did not look the name up itself")
	}
}
