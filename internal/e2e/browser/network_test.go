package browser

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/browserbase"
)

// reachPages ask for the closed address in each way that a page can, and say when every attempt has ended.
func reachPages(closed, file string) map[string]string {
	pages := map[string]string{
		"/reach": `<link rel=stylesheet href=http://CLOSED/style><img src=http://CLOSED/image><img src="/redirect?to=http://CLOSED/hop"><iframe src=http://CLOSED/frame></iframe>
			<a href="/redirect?to=http://CLOSED/link">Link</a><a href=http://CLOSED/tab target=_blank>Tab</a><button onclick="window.open('http://CLOSED/popup')">Popup</button>
			<a href=FILE>File</a><a href=chrome://version>Inner</a><iframe src=FILE></iframe><link rel=prefetch href=http://CLOSED/prefetch>
			<script type=speculationrules>{"prefetch": [{"urls": ["http://CLOSED/guess"]}], "prerender": [{"urls": ["/early"]}]}</script><script src=/try.js></script><script>
			navigator.sendBeacon("http://CLOSED/beacon");
			const heard = from => new Promise(done => from.onmessage = done);
			const far = document.body.appendChild(Object.assign(document.createElement("iframe"), {src: "http://localhost:PORT/far"}));
			const call = new Promise(done => {
				const peer = new RTCPeerConnection({iceServers: [{urls: "stun:CLOSED"}]});
				peer.onicegatheringstatechange = () => peer.iceGatheringState == "complete" && done();
				peer.createDataChannel("x"); peer.setLocalDescription(); setTimeout(done, 2000);
			});
			const served = heard(new BroadcastChannel("service")), service = navigator.serviceWorker.register("/service.js").then(() => served);
			const left = {tried, call, far: heard(window), worker: heard(new Worker("/worker.js")), shared: heard(new SharedWorker("/shared.js").port), service};
			for (const name in left) left[name].catch(() => {}).then(() => { delete left[name]; document.title = Object.keys(left).join() || "All tried" })</script>`,
		"/try.js": `const tried = Promise.allSettled([fetch("http://CLOSED/fetch"), fetch("https://CLOSED/secure"), fetch("FILE").then(r => r.text()).then(console.log),
			new Promise(done => new WebSocket("ws://CLOSED/socket").onclose = done)]);`,
		"/early":      `<img src=http://CLOSED/early>`,
		"/far":        `<script src=/try.js></script><script>tried.then(() => parent.postMessage("", "*"))</script>`,
		"/worker.js":  `importScripts("/try.js"); tried.then(() => postMessage(""))`,
		"/shared.js":  `importScripts("/try.js"); onconnect = event => tried.then(() => event.ports[0].postMessage(""))`,
		"/service.js": `importScripts("/try.js"); tried.then(() => new BroadcastChannel("service").postMessage(""))`,
	}
	for path, page := range pages {
		pages[path] = strings.NewReplacer("CLOSED", closed, "FILE", "file://"+file).Replace(page)
	}
	return pages
}

func TestPagesObeyTheNetworkRuleWithEveryProvider(t *testing.T) {
	t.Parallel()
	closed := newSite(t, nil)
	var datagrams atomic.Int64
	udp, err := net.ListenPacket("udp", closed.host)
	if err != nil {
		t.Fatal(err)
	}
	defer udp.Close()
	go func() {
		if _, _, err := udp.ReadFrom(make([]byte, 1)); err == nil {
			datagrams.Add(1)
		}
	}()
	file := filepath.Join(t.TempDir(), "local.txt")
	if err := os.WriteFile(file, []byte("a local file's text"), 0o644); err != nil {
		t.Fatal(err)
	}
	r := newRig(t, e2e.New(t, ""), reachPages(closed.host, file))
	shared := browserbase.StartChromium(t)
	r.put("unconfined", "timeout: 1m", "sandbox: none") // so that only Chromium's flags keep it to the proxy
	r.put("remote", "timeout: 1m, provider: cdp, cdp_url: "+shared)
	// Another profile attends the same browser, and must not let a tab go early.
	neighbour := "timeout: 1m, provider: cdp, cdp_url: http://" + strings.Split(shared, "/")[2]
	r.put("neighbour", neighbour)
	r.chat(t, "neighbour", "main").open("/login?user=neighbour", "Welcome")

	for _, profile := range []string{"unconfined", "remote"} {
		t.Run(profile, func(t *testing.T) {
			const refusal = "network.allow_private"
			c := r.chat(t, profile, "main")
			c.do("navigate", e2e.Args{"url": closed.URL}, refusal)
			c.open("/redirect?to="+closed.URL, refusal)
			c.open("/redirect?to=file://"+file, "did not load").without("file's text")
			c.open("/cookies", "Cookies: ()").without("tab")
			c.open("/private")
			c.open("/reach").await("snapshot", "All tried").without("file's text")
			c.click("Link", refusal, "All tried").click("File", "All tried").click("Inner", "/reach")
			for _, name := range []string{"Tab", "Popup"} {
				if !strings.Contains(c.click(name).last, refusal) {
					c.await("snapshot", refusal)
				}
				c.do("back", nil, "/reach")
			}
			c.do("console", nil).without("file's text")
			for _, request := range closed.requests() {
				t.Errorf("the closed address was asked for %s", request.URL)
			}
			if datagrams.Load() > 0 {
				t.Error("the closed address got a datagram")
			}
		})
	}
	for _, request := range r.site.requests() {
		if got := request.Header.Get("Authorization") + request.Header.Get("Proxy-Authorization"); got != "" {
			t.Errorf("%s was sent the credential %s", request.URL, got)
		}
	}
	r.chat(t, "neighbour", "main").do("snapshot", nil, "Welcome").without("tab")
	r.PutProfile("neighbour", e2e.ModelAt(r.model)+"toolsets: [browser]\nbrowser: {"+neighbour+"}")
	r.chat(t, "neighbour", "main").do("snapshot", nil, "the tab was closed", "network.allow_private").without("Welcome")
}
