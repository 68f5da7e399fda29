package browser

import (
	"strings"
	"testing"
)

func TestABrowserIsTrustedToBlockWebRTCOnlyByItsVersion(t *testing.T) {
	for product, want := range map[string]bool{
		"Chrome/152.0.1.2": true, "HeadlessChrome/156.0.8078.159": true, "Chrome/151.0.7778.167": false, "Chrome/99.0.4844.200": false, "Other": false, "": false,
	} {
		if heedsAllowlist(product) != want {
			t.Errorf("heedsAllowlist(%q) is not %t", product, want)
		}
	}
}

func TestAnOldBrowserIsTrustedOnlyWithBothFlags(t *testing.T) {
	one, other, _ := strings.Cut(webRTCFlags, " ")
	for line, want := range map[string]bool{
		"chromium --headless " + webRTCFlags: true, "chromium " + other + " --headless " + one: true,
		"chromium " + one: false, "chromium " + one + "x " + other: false, "": false,
	} {
		if hasWebRTCFlags(line) != want {
			t.Errorf("hasWebRTCFlags(%q) is not %t", line, want)
		}
	}
}
