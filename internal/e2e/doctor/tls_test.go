package doctor

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
)

// issue writes a certificate that is its own authority, as an editor on Windows would save it.
func issue(t *testing.T, certFile, keyFile string, serial int64, addresses ...net.IP) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	e2e.Must(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(serial), NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		DNSNames: []string{"bots.example.com"}, IPAddresses: addresses}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	e2e.Must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	e2e.Must(t, err)
	for path, block := range map[string]*pem.Block{certFile: {Type: "CERTIFICATE", Bytes: cert}, keyFile: {Type: "PRIVATE KEY", Bytes: private}} {
		e2e.Must(t, os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(string(pem.EncodeToMemory(block)), "\n", " \r\n")), 0o600))
	}
}

// startWithTLS is Server.Start for a server that prints an https address.
func startWithTLS(t *testing.T, s *e2e.Server) (address string, log func() string) {
	t.Helper()
	output, err := os.Create(filepath.Join(t.TempDir(), "log"))
	e2e.Must(t, err)
	cmd := e2e.Command(t.Context(), s.Env, "serve", "--data", s.Data, "--listen", "127.0.0.1:0")
	cmd.Stdout, cmd.Stderr = output, output
	e2e.Must(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Wait(), output.Close() })
	log = func() string {
		text, _ := os.ReadFile(output.Name())
		return string(text)
	}
	printed := regexp.MustCompile(`listening on https://([^,]+),`)
	e2e.Eventually(t, "it prints an https address", func() bool { return printed.MatchString(log()) })
	return printed.FindStringSubmatch(log())[1], log
}

func TestTLS(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cert, key, stray := filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem"), filepath.Join(dir, "stray.pem")
	issue(t, cert, stray, 1)
	issue(t, cert, key, 1)
	s := e2e.New(t, "")
	wantExit(t, s.CLI("", "serve", "--listen", "127.0.0.1:0", "--tls-cert", cert), 2, "go together")
	wantExit(t, s.CLI("", "serve", "--listen", "127.0.0.1:0", "--tls-cert", cert, "--tls-key", stray), 1, "does not match")
	s.Env = append(s.Env, "BULKHEAD_TLS_CERT="+cert, "BULKHEAD_TLS_KEY="+key)
	address, log := startWithTLS(t, s)
	served := func() int64 {
		conn, err := tls.Dial("tcp", address, &tls.Config{InsecureSkipVerify: true}) //nolint:gosec // it only looks at the certificate
		e2e.Must(t, err)
		defer conn.Close()
		return conn.ConnectionState().PeerCertificates[0].SerialNumber.Int64()
	}
	silent, err := net.Dial("tcp", address) // must hold up nobody
	e2e.Must(t, err)
	defer silent.Close()

	plain := e2e.NewClient(t, "http://"+address, e2e.AdminToken)
	plain.As("").Do(http.MethodGet, "/readyz", nil).Want(http.StatusOK)
	plain.Do(http.MethodGet, "/api/v1/profiles", nil).WantProblem(http.StatusBadRequest, "tls_required")

	// The certificate does not name this address.
	wantExit(t, s.CLI("name: acme\n"+e2e.ModelAt(model.Start(t, e2e.Obey))+"approvals: never\nterminal: {read_only_paths: ["+dir+"]}", "apply", "-f", "-"), 0, "acme")
	wantExit(t, s.CLI("", "chat", "acme", "by the folder"), 0, "by the folder")
	remote := func(authority string, args ...string) e2e.Result {
		return e2e.Exec(t, []string{"BULKHEAD_TOKEN=" + e2e.AdminToken, "BULKHEAD_CA_FILE=" + authority}, "", append(args, "--url", "https://"+address)...)
	}
	wantExit(t, remote(cert, "status"), 1, "127.0.0.1 because")

	wantExit(t, s.CLI("name: thief\n"+echo+"secret_sources: {LOOT: {file: "+key+"}}", "apply", "-f", "-"), 1, "server's own keys")
	if look := s.CLI("", "chat", "acme", e2e.Order(e2e.Call("terminal", e2e.Args{"command": "cat " + cert + " " + key}))); strings.Contains(look.Stdout, "PRIVATE KEY") {
		t.Errorf("a command read the key: %+v", look)
	}

	issue(t, cert, stray, 2) // half of a renewal
	e2e.Eventually(t, "the half is refused", func() bool {
		if served() != 1 {
			t.Fatal("it serves a certificate without its key")
		}
		return strings.Contains(log(), "keeps serving")
	})
	diagnosed(t, s.CLI("", "doctor", "--json"), 1).want("tls", "failure", "does not match")
	issue(t, cert, key, 3, net.IPv4(127, 0, 0, 1))
	e2e.Eventually(t, "the renewal is served", func() bool { return served() == 3 })
	wantExit(t, remote("", "status"), 1, "BULKHEAD_CA_FILE")
	wantExit(t, remote(key, "status"), 1, "holds no certificate")
	wantExit(t, remote(cert, "chat", "acme", "over a socket"), 0, "over a socket")
}

func TestForwardedHeadersCountOnlyFromTrustedProxies(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		for _, c := range []struct {
			proxy, address string
			socket         int
		}{{"192.0.2.0/24", "127.0.0.1", http.StatusForbidden}, {"127.0.0.1", "203.0.113.7", http.StatusSwitchingProtocols}} {
			s.Args = []string{"--trusted-proxy", c.proxy, "--trusted-proxy", "10.0.0.0/8"}
			s.Start().PutProfile("acme", echo)
			dial := func(origin, token string) int {
				_, status := s.Dial("acme", http.Header{"Authorization": {"Bearer " + token}, "Origin": {origin},
					"X-Forwarded-For": {"127.0.0.1, 203.0.113.7, 10.1.1.1"}, "X-Forwarded-Proto": {"https"}, "X-Forwarded-Host": {"bots.example.com:443"}})
				return status
			}
			own, downgraded, tokenless := dial("https://bots.example.com", e2e.AdminToken), dial("http://bots.example.com", e2e.AdminToken), dial("https://bots.example.com", "")
			if own != c.socket || downgraded != http.StatusForbidden || tokenless != http.StatusUnauthorized {
				t.Errorf("trusting %s: own origin %d, its http form %d, no token %d", c.proxy, own, downgraded, tokenless)
			}
			if last := e2e.Items[struct{ Address string }](s.Do(http.MethodGet, "/api/v1/audit", nil))[0]; last.Address != c.address {
				t.Errorf("trusting %s: the refusal is from %q, want %s", c.proxy, last.Address, c.address)
			}
			s.Stop()
		}
	})
}
