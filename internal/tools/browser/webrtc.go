package browser

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/systeminfo"

	"bulkhead/internal/lazy"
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

	scriptsAreOff = "Pages run without their scripts, because this browser cannot be kept from WebRTC, which would get past network.allow_private. " +
		"To run them, update it to Chromium 152 or later, or start it with " + webRTCFlags
)

var firstNumber = lazy.Regexp(`\d+`)

// heedsAllowlist judges a browser by its name for itself, such as Chrome/156.0.8078.159.
func heedsAllowlist(product string) bool {
	major, _ := strconv.Atoi(firstNumber.FindString(product))
	return major >= allowlistSince
}

func hasWebRTCFlags(commandLine string) bool {
	given := strings.Fields(commandLine)
	return !slices.ContainsFunc(strings.Fields(webRTCFlags), func(flag string) bool { return !slices.Contains(given, flag) })
}

// judgeWebRTC lets pages run scripts if the browser shows that it can be kept from WebRTC.
func (w *window) judgeWebRTC(ctx context.Context) error {
	version, err := call(ctx, w.root, browser.GetVersion, cdp.Empty{})
	safe := heedsAllowlist(version.Product)
	if !safe {
		var system systeminfo.GetInfoResult
		system, err = call(ctx, w.root, systeminfo.GetInfo, cdp.Empty{})
		safe = hasWebRTCFlags(system.CommandLine)
	}
	if err != nil && !rejected(err) {
		return err
	}
	if w.relay.runsScripts.Store(safe); !safe {
		w.note(scriptsAreOff)
	}
	return nil
}

// barWebRTC adds to an answer's headers. Frames and popups that are made without a request inherit both.
func (r *relay) barWebRTC(header http.Header) {
	header.Set(allowlistHeader, allButWebRTC) // beside a site's own, which may be invalid, it would not count
	if !r.runsScripts.Load() {
		const policy = "Content-Security-Policy"
		header[policy] = slices.Insert(header[policy], 0, "script-src 'none'; object-src 'none'") // first, where no open quote of the site's can swallow it
	}
}
