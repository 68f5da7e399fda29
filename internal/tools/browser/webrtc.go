package browser

import (
	"context"
	"regexp"
	"strconv"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
)

// WebRTC's UDP heeds no proxy and is never paused. The script that removes WebRTC can come too late for a frame that
// changes process without a request, such as a sandboxed srcdoc, since the browser does not hold that one for us.
const (
	// The browser itself applies this to a document, and to the frames and popups that it makes without a request.
	allowlistHeader = "Connection-Allowlist"
	allButWebRTC    = `("*://*:*/*");redirects=allow;webrtc=block`
	// allowlistSince is the first version of Chromium that heeds the header.
	allowlistSince = 152

	webRTCFlags = "--webrtc-ip-handling-policy=disable_non_proxied_udp --force-webrtc-ip-handling-policy=disable_non_proxied_udp"
)

// heedsAllowlist judges a browser by its name for itself, such as Chrome/156.0.8078.159.
func heedsAllowlist(product string) bool {
	major, _ := strconv.Atoi(regexp.MustCompile(`\d+`).FindString(product))
	return major >= allowlistSince
}

// warnIfOld tells the operator, once for each profile, of a remote browser that only its flags can keep from WebRTC.
func (p *pool) warnIfOld(ctx context.Context, w *window) {
	if p.browsers.Log == nil || w.route != relayed {
		return
	}
	version, err := call(ctx, w.root, browser.GetVersion, cdp.Empty{})
	if err == nil && !heedsAllowlist(version.Product) && !p.warned.Swap(true) {
		p.browsers.Log.WarnContext(ctx, "the remote browser is too old to be told to block WebRTC, so a page can send UDP past network.allow_private; "+
			"update it, or see that it is started with these flags", "browser", w.clip(version.Product, maxNameLetters), "needs", allowlistSince, "flags", webRTCFlags)
	}
}
