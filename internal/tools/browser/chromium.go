package browser

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/chromedp/chromedp"

	"bulkhead/internal/sandbox"
	"bulkhead/internal/spawn"
	"bulkhead/internal/tools"
	"bulkhead/internal/workspace"
)

const (
	otherWays = "or set browser.provider to cdp or browserbase"
	// launchScript moves the standard streams to where --remote-debugging-pipe wants them, and names the proxy without its credential.
	// A temporary folder by its full name can be too long for the socket that Chromium makes there.
	launchScript = `export TMPDIR=.; exec "$@" "--proxy-server=http://${HTTP_PROXY##*@}" 3<&0 4>&1 </dev/null >&2`
)

func chromiumFlags() []string {
	flags := []string{
		"--headless", "--remote-debugging-pipe", "--user-data-dir=data", "--no-startup-window", "--no-first-run",
		"--disable-gpu", "--mute-audio", "--password-store=basic", "--use-mock-keychain",
		// No way round the proxy.
		"--proxy-bypass-list=<-loopback>", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		// No request that a page did not ask for.
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-extensions", "--disable-default-apps",
		"--disable-component-extensions-with-background-pages", "--disable-domain-reliability", "--disable-breakpad", "--no-pings",
		"--disable-features=Translate,MediaRouter,OptimizationHints,AutofillServerCommunication,NetworkTimeServiceQuerying," +
			"WebRtcHideLocalIpsWithMdns,SpareRendererForSitePerProcess,BackForwardCache",
	}
	flags = append(flags, strings.Fields(webRTCFlags)...)
	if os.Geteuid() == 0 { // Chromium's own sandbox refuses root
		flags = append(flags, "--no-sandbox")
	}
	return flags
}

func (b *Browsers) findChromium(setting string) (string, error) {
	const macOS = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
	path, err := filepath.EvalSymlinks(cmp.Or(setting, b.Sandbox.Find("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"), macOS))
	const fix = "the operator can install Chromium (on Debian, `apt install chromium`), name its program in browser.path, " + otherWays
	switch {
	case err == nil:
		return path, nil
	case setting != "":
		return "", tools.Refuse("there is no browser at %s (browser.path); %s", setting, fix)
	}
	return "", tools.Refuse("Chromium is not installed on the server; %s", fix)
}

// launch starts a Chromium that ends with ctx. If it then does not answer, explain says why.
func (s *Session) launch(ctx context.Context) (_ chromedp.Transport, explain func(error) error, err error) {
	b := s.pool.browsers
	path, err := b.findChromium(s.kind.Path)
	if err != nil {
		return nil, nil, err
	}
	if b.Sandbox.Status(ctx).Kind == "landlock" {
		return nil, nil, tools.Refuse("Chromium cannot run in the Landlock sandbox, since it needs /proc, which would show it the server's other processes; " +
			"the operator can install bubblewrap and allow it user namespaces, with `sandbox: auto`, " + otherWays)
	}
	if _, err := b.Folders.Room(ctx); err != nil {
		return nil, nil, err
	}
	if s.folder == "" { // otherwise an earlier try has done so
		if err := b.remember(ctx, s.record); err != nil {
			return nil, nil, err
		}
	}
	if s.folder, err = b.folderOf(ctx, s.record); err != nil {
		return nil, nil, err
	}
	output, sink := io.Pipe()
	complaints := &tail{}
	process, err := b.Sandbox.Start(ctx, sandbox.Command{
		Args: append([]string{"/bin/sh", "-c", launchScript, "sh", path}, chromiumFlags()...),
		Area: &workspace.Area{Files: s.folder, Home: s.folder, Temp: s.folder},
		// Debian's launcher does not start without its settings.
		ReadOnly: []string{filepath.Dir(path), "/etc/chromium.d"},
		Nests:    os.Geteuid() != 0,
		Stdin:    true, Stdout: sink, Stderr: complaints,
	})
	if err != nil {
		return nil, nil, err
	}
	spawn.OnEnd(ctx, func() { _ = output.Close() })
	err = spawn.Go(ctx, "browser.chromium", func(context.Context) {
		process.Wait()
		_ = sink.Close()
	})
	explain = func(err error) error {
		select {
		case <-process.Done():
			return tools.Refuse("Chromium did not start: %s (exit code %d)", cmp.Or(process.Wait().Reason, complaints.cause(), "it gave no reason"), process.Wait().Code)
		case <-time.After(100 * time.Millisecond):
			return tools.Refuse("Chromium did not start: %v", err)
		}
	}
	return chromedp.NewPipeConn(&bounded{ReadCloser: output}, process.Stdin), explain, err
}

// tail keeps the last of what a program prints. It is read once the program has ended.
type tail struct{ last []byte }

func (t *tail) Write(data []byte) (int, error) {
	t.last = append(t.last, data...)
	t.last = t.last[max(0, len(t.last)-16<<10):]
	return len(data), nil
}

func (t *tail) cause() string {
	text := strings.TrimSpace(string(t.last))
	if strings.Contains(text, "No usable sandbox") {
		return "its own sandbox needs user namespaces; the operator can allow the server's user to make them, " + otherWays
	}
	var kept string
	for line := range strings.Lines(text) {
		if strings.Contains(line, "FATAL") {
			kept = line
			break
		}
		// These complain of the sandbox whatever has gone wrong.
		if !strings.Contains(line, "crashpad") && !strings.Contains(line, "dbus") {
			kept += line
		}
	}
	return strings.TrimSpace(strings.ToValidUTF8(kept[max(0, len(kept)-500):], ""))
}

// bounded ends a stream at a message, of those that NULs divide, that is too large.
type bounded struct {
	io.ReadCloser
	size int
}

func (b *bounded) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	if b.size += n; b.size > maxMessageBytes {
		return 0, errors.New("a message is too large")
	}
	if end := bytes.LastIndexByte(buffer[:n], 0); end >= 0 {
		b.size = n - end
	}
	return n, err
}
