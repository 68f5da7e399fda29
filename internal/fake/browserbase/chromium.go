package browserbase

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// HasChromium fails a test where Chromium is not installed and BULKHEAD_TEST_REQUIRE names it.
func HasChromium(t testing.TB) bool {
	t.Helper()
	_, err := exec.LookPath("chromium")
	if err != nil && strings.Contains(os.Getenv("BULKHEAD_TEST_REQUIRE"), "chromium") {
		t.Fatal(err)
	}
	return err == nil
}

// NeedChromium skips a test where Chromium is not installed.
func NeedChromium(t testing.TB) {
	t.Helper()
	if !HasChromium(t) {
		t.Skip("Chromium is not installed")
	}
}

// StartChromium starts a real browser that reaches only loopback, and returns the address of its CDP socket.
// Each rule, such as "MAP localhost:80 127.0.0.1:81", changes an answer of its resolver.
func StartChromium(t testing.TB, rules ...string) string {
	t.Helper()
	NeedChromium(t)
	home, err := os.MkdirTemp("", "chromium") // a test's own folder can be too long for Chromium's socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	rules = append(rules, "MAP localhost 127.0.0.1", "MAP * ~NOTFOUND", "EXCLUDE 127.0.0.1")
	cmd := exec.Command("chromium", "--headless", "--remote-debugging-port=0", "--user-data-dir="+home, "--no-startup-window", "--no-first-run",
		"--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--disable-features=SpareRendererForSitePerProcess", "--host-resolver-rules="+strings.Join(rules, ", "))
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	if isOld() {
		cmd.Args = append(cmd.Args, "--webrtc-ip-handling-policy=disable_non_proxied_udp", "--force-webrtc-ip-handling-policy=disable_non_proxied_udp")
	}
	cmd.Env, cmd.SysProcAttr = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + home}, &syscall.SysProcAttr{Setpgid: true}
	output, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
	var said strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(output, &said)); lines.Scan(); {
		if address, found := strings.CutPrefix(lines.Text(), "DevTools listening on "); found {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return address
		}
	}
	t.Fatalf("Chromium did not start: %s", &said)
	return ""
}

// isOld reports whether the installed Chromium needs flags before a remote session runs scripts in it.
func isOld() bool {
	var major int
	printed, _ := exec.Command("chromium", "--version").Output()
	_, _ = fmt.Sscanf(string(printed), "Chromium %d", &major)
	return major < 152
}
