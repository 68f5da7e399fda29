package browser

import (
	"fmt"
	"html"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake"
	"bulkhead/internal/fake/browserbase"
)

// callScript tries STUN, TURN over UDP and TCP, and a peer's candidates on one port, and then tells the tab.
const callScript = `async function call(port, from = window) {
	try {
		const at = "127.0.0.1:" + port, turn = {username: "u", credential: "c", urls: ["turn:" + at, "turn:" + at + "?transport=tcp"]};
		const peer = window["kept" + port] = new from.RTCPeerConnection({iceServers: [{urls: "stun:" + at}, turn]});
		peer.createDataChannel("x");
		await peer.setLocalDescription();
		await peer.setRemoteDescription({type: "answer", sdp: peer.localDescription.sdp.replace("actpass", "active")});
		for (const kind of ["udp 1 127.0.0.1 " + port + " typ host", "tcp 1 127.0.0.1 " + port + " typ host tcptype passive"]) {
			await peer.addIceCandidate({sdpMLineIndex: 0, candidate: "candidate:1 1 " + kind});
		}
		await new Promise(done => setTimeout(done, 1000));
	} catch {}
	(top.opener || top).postMessage(port, "*");
}`

// callingFrames are markup that makes a call to the port WIRE.
func callingFrames() map[string]string {
	const calling = "<script>" + callScript + ";call(WIRE)</script>"
	quoted := func(markup string) string { return strings.ReplaceAll(strconv.Quote(markup), "</", `<\/`) }
	boxed := func(markup string) string {
		return `<iframe sandbox=allow-scripts srcdoc="` + html.EscapeString(markup) + `"></iframe>`
	}
	blob := func(markup string) string {
		return "URL.createObjectURL(new Blob([" + quoted(markup) + `], {type: "text/html"}))`
	}
	data := `"data:text/html," + encodeURIComponent(` + quoted(calling) + ")"
	// The inner frame moves to this one's process, which takes its constructor at once.
	const blanked = "<script>" + callScript + `;function blank(inner, turns = new MessageChannel) {
			inner.location = "about:blank";
			(turns.port1.onmessage = () => { try { inner.document; call(WIRE, inner) } catch { turns.port2.postMessage(0) } })();
		}</script><iframe src=http://localhost:PORT/parent onload="blank(this.contentWindow[0])"></iframe>`
	return map[string]string{
		"data:":       `<script>add("iframe", {sandbox: "allow-scripts", src: ` + data + `})</script>`,
		"blob:":       `<script>add("iframe", {sandbox: "allow-scripts", src: ` + blob(calling) + `})</script>`,
		"object":      `<script>add("object", {data: ` + data + `})</script>`,
		"embed":       `<script>add("embed", {src: ` + blob(calling) + `})</script>`,
		"about:blank": `<script>call(WIRE, add("iframe").contentWindow)</script>`,
		"popup":       `<script>written.push(` + quoted(calling) + `)</script>`,
		"a service worker's page": `<script>navigator.serviceWorker.register("/made/service.js").then(async made => {
			while (!made.active) await new Promise(done => setTimeout(done, 20));
			add("iframe", {src: "/made/?" + encodeURIComponent(` + quoted(blanked) + `)});
		}, () => postMessage(WIRE))</script>`,
		"srcdoc":                    boxed(calling),
		"srcdoc in another":         boxed(boxed(calling)),
		"srcdoc in a closed shadow": "<div><template shadowrootmode=closed>" + boxed(calling) + "</template></div>",
		"srcdoc made by a script":   `<script>add("iframe", {sandbox: "allow-scripts", srcdoc: ` + quoted(calling) + `})</script>`,
		"srcdoc set later":          `<script>Object.assign(add("iframe"), {sandbox: "allow-scripts", srcdoc: ` + quoted(calling) + `})</script>`,
		"srcdoc in a blob":          `<script>add("iframe", {src: ` + blob(boxed(calling)) + `})</script>`,
		"srcdoc in a popup":         `<script>written.push(` + quoted(boxed(calling)) + `)</script>`,
		"another site's frame":      blanked,
	}
}

func TestNoFrameSendsWebRTCFromARemoteBrowser(t *testing.T) {
	t.Parallel()
	chromium := browserbase.StartChromium(t)
	frames := callingFrames()
	page := `<button onclick="shown = window.open().document; shown.write(...written); shown.close()">Popup</button><br><script>` + callScript + `
		const add = (tag, fields) => document.body.appendChild(Object.assign(document.createElement(tag), fields)), tried = new Set, written = [];
		var shown = document;
		onmessage = event => shown.title = "Tried " + tried.add(event.data).size</script>`
	wires := map[string]*tripwire{}
	for name, markup := range frames {
		wires[name] = newTripwire(t)
		page += strings.ReplaceAll(markup, "WIRE", wires[name].port)
	}
	r := newRig(t, e2e.New(t, ""), map[string]string{
		"/parent": "<iframe></iframe>",
		"/made/service.js": `onfetch = event => {
			const [, page] = event.request.url.split("?");
			if (page) event.respondWith(new Response(decodeURIComponent(page), {headers: {"Content-Type": "text/html"}}));
		}`,
		"/policy": `<body><script>fetch("/own/calls").then(answer => document.body.append(answer.headers.get("Connection-Allowlist")))</script>`,
	})
	r.site.more.HandleFunc("/own/calls", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection-Allowlist", `("*://*:*/*");webrtc=allow`)
		fmt.Fprint(w, strings.ReplaceAll(page, "localhost:PORT", strings.Replace(r.site.host, "127.0.0.1", "localhost", 1)))
	})
	r.put("a", "timeout: 1m, provider: cdp, cdp_url: "+chromium)

	c := r.chat(t, "a", "main")
	c.open("/own/calls").click("Popup").await("snapshot", fmt.Sprint("Tried ", len(frames)))
	for name, wire := range wires {
		if count := wire.touched.Load(); count > 0 {
			t.Errorf("%s: the closed address was reached %d times", name, count)
		}
	}
	c.do("console", nil, "runs no service worker")
	c.open("/policy").await("snapshot", "webrtc=").do("snapshot", nil, "webrtc=block").without("webrtc=allow")
}

// passedOffAsOld is a way to a browser on which it calls itself version 151, started without the flags against WebRTC.
func passedOffAsOld(t *testing.T, chromium string) string {
	disguise := strings.NewReplacer(`"product":"`, `"product":"Chrome/151 `, "webrtc-ip-handling", "other")
	pass := func(from, to *websocket.Conn, change *strings.Replacer) {
		defer to.Close()
		for {
			kind, data, err := from.ReadMessage()
			if err != nil || to.WriteMessage(kind, []byte(change.Replace(string(data)))) != nil {
				return
			}
		}
	}
	way := fake.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		browser, answer, err := websocket.DefaultDialer.Dial(chromium, nil)
		if err != nil {
			t.Error(err)
			return
		}
		defer answer.Body.Close()
		server, err := new(websocket.Upgrader).Upgrade(w, r, nil)
		if err != nil {
			t.Error(err)
			return
		}
		go pass(server, browser, strings.NewReplacer())
		pass(browser, server, disguise)
	}))
	return "ws" + strings.TrimPrefix(way.URL, "http") + "/devtools/browser/old"
}

func TestABrowserThatCannotBeKeptFromWebRTCRunsNoScript(t *testing.T) {
	t.Parallel()
	const script = `<p>Plain</p><script>document.querySelector("p").append(" and scripted")</script>`
	chromium := browserbase.StartChromium(t)
	r := newRig(t, e2e.New(t, ""), map[string]string{"/next": "<p>Arrived</p>"})
	r.site.more.HandleFunc("/own/page", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Security-Policy", `script-src 'unsafe-inline' "`)
		fmt.Fprintf(w, `<body>%s<a href=/next>Onward</a><iframe sandbox=allow-scripts srcdoc="%s"></iframe>`, script, html.EscapeString(script))
	})
	r.put("old", "timeout: 1m, provider: cdp, cdp_url: "+passedOffAsOld(t, chromium))
	r.put("new", "timeout: 1m, provider: cdp, cdp_url: "+chromium)

	r.chat(t, "new", "main").open("/own/page", "Plain", "and scripted").without("without their scripts")
	old := r.chat(t, "old", "main").open("/own/page", "Plain", "without their scripts", "--webrtc-ip-handling-policy")
	old.without("scripted")
	old.await("console", "about:srcdoc").do("snapshot", nil).without("scripted")
	old.click("Onward", "Arrived")
}
