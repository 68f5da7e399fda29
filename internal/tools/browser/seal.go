package browser

import (
	"context"
	"fmt"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/target"
)

// route is how a window's pages reach the network.
type route int

const (
	proxied route = iota // a local browser, through the profile's proxy
	relayed              // a remote one that can connect to nothing, and whose requests the server makes
	direct               // a remote one that connects by itself, once the server has checked the address
)

const (
	// Nothing can listen on port 0, and an address needs no lookup that could lead elsewhere.
	deadProxy = "http://127.0.0.1:0"
	// probeURL has a name that is reserved never to resolve.
	probeURL = "http://sealed.invalid/"
	unsealed = "so its pages could get round network.allow_private; the operator can use another browser, or accept that with browser.direct: true"
)

func (k kind) route() route {
	switch {
	case k.Provider == "local":
		return proxied
	case k.Direct:
		return direct
	}
	return relayed
}

// script takes from a page or worker what could connect with neither a proxy nor a paused request.
func (r route) script() string {
	const webRTC = "delete globalThis.RTCPeerConnection; delete globalThis.webkitRTCPeerConnection;"
	return map[route]string{
		relayed: webRTC,
		direct:  webRTC + "delete globalThis.WebSocket; delete globalThis.WebSocketStream; delete globalThis.WebTransport",
	}[r]
}

func (w *window) createContext(ctx context.Context) (cdp.BrowserContextID, error) {
	// The browser drops the context with the connection, so a crash of ours leaves no tab in one that is shared.
	params := target.CreateBrowserContextParams{DisposeOnDetach: new(true)}
	if w.route == relayed {
		params.ProxyServer, params.ProxyBypassList = deadProxy, "<-loopback>"
	}
	created, err := call(ctx, w.root, target.CreateBrowserContext, params)
	if w.route == relayed && rejected(err) {
		err = fmt.Errorf("it refused a context that is cut off from the network (%w), %s", err, unsealed)
	}
	return created.BrowserContextID, err
}

// proveSealed finds a browser that took the proxy setting and does not heed it, as under a policy or an extension.
func (w *window) proveSealed(ctx context.Context) error {
	if err := w.openTab(ctx); err != nil {
		return err
	}
	tab, err := w.tab(ctx)
	if err != nil {
		return err
	}
	probe, err := call(ctx, tab.peer, network.LoadNetworkResource, network.LoadNetworkResourceParams{
		FrameID: cdp.FrameID(tab.id), URL: probeURL, Options: &network.LoadNetworkResourceOptions{DisableCache: true},
	})
	if err != nil && !rejected(err) {
		return err
	}
	if probe.Resource == nil || probe.Resource.NetErrorName != "net::ERR_PROXY_CONNECTION_FAILED" {
		return fmt.Errorf("it did not show that its context is cut off from the network, %s", unsealed)
	}
	return nil
}
