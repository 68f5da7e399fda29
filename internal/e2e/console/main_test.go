package console_test

import (
	"context"
	"os"
	"testing"

	"github.com/chromedp/chromedp"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/browserbase"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

// hostile is text that would run, load or restyle something if it were ever taken for markup.
const hostile = `<img src=x onerror="document.title='owned'"><script>document.title='owned'</script></td></pre><b id=injected>x</b>`

// world is a Chromium and a server that the cases share. Each makes profiles of its own.
type world struct {
	*e2e.Server
	chromium context.Context
}

func TestConsole(t *testing.T) {
	t.Parallel()
	w := &world{chromium: startChromium(t), Server: e2e.New(t, "").Start()}
	for name, test := range map[string]func(*testing.T, *world){
		"signing in": signingIn,
		"first run":  firstRun,
		"overview":   overview,
		"chat":       chat,
		"board":      board,
		"upkeep":     upkeep,
		"topping up": toppingUp,
		"backing up": backingUp,
		"settings":   settings,
		"slips":      slips,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, w)
		})
	}
}

// startChromium starts one that reaches only loopback.
func startChromium(t *testing.T) context.Context {
	browserbase.NeedChromium(t)
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath("chromium"), chromedp.Headless, chromedp.NoFirstRun, chromedp.DisableGPU, chromedp.WSURLReadTimeout(e2e.Patience),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	}
	for _, off := range []string{"quic", "background-networking", "component-update", "sync", "background-timer-throttling", "renderer-backgrounding"} {
		options = append(options, chromedp.Flag("disable-"+off, true))
	}
	allocator, cancel := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(cancel)
	browser, cancel := chromedp.NewContext(allocator)
	t.Cleanup(cancel)
	if err := chromedp.Do(browser); err != nil {
		t.Fatal(err)
	}
	return browser
}
