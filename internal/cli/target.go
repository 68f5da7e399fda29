package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"strings"
	"unicode"

	"github.com/spf13/pflag"

	"bulkhead/internal/app"
	"bulkhead/internal/egress"
	"bulkhead/internal/textfile"
	"bulkhead/secrets"
)

// chooseTarget settles on a server's URL or on a data folder, and touches neither.
func (c *client) chooseTarget(flags *pflag.FlagSet) (err error) {
	switch {
	case flags.Changed("url") && flags.Changed("data"):
		return usagef("give --url or --data, not both")
	case flags.Changed("url") && c.urlFlag == "", flags.Changed("data") && c.dataFlag == "":
		return usagef("--url and --data cannot be empty")
	case c.dataFlag == "":
		c.url = strings.TrimRight(cmp.Or(c.urlFlag, c.terminal.Getenv("BULKHEAD_URL")), "/")
	}
	if c.urlFlag == "" && c.url == "" {
		c.folder, err = c.terminal.dataDir(cmp.Or(c.dataFlag, c.terminal.Getenv("BULKHEAD_DATA")))
	} else if webURL(c.url) == nil {
		err = usagef("--url or BULKHEAD_URL takes an http or https URL with no user or query, such as http://%s", app.DefaultListen)
	}
	return err
}

// connect is put off until the first request, so that a command that waits for its input does
// not keep the folder from the command that is writing that input.
func (c *client) connect(ctx context.Context) (err error) {
	switch {
	case c.token.Reveal() != "":
		return nil
	case c.folder == "":
		if err := c.trustAuthority(); err != nil {
			return err
		}
		c.token, err = c.terminal.token()
		return err
	}
	c.url, c.token, c.release, err = app.Reach(ctx, app.Config{
		DataDir: c.folder, Database: secrets.NewValue(cmp.Or(c.database.Reveal(), c.terminal.Getenv("BULKHEAD_DATABASE"))), Node: "command", Version: version(),
		Getenv: c.terminal.Getenv, LogOutput: c.terminal.Err, LogLevel: slog.LevelError,
	}, c.create)
	if err != nil && ctx.Err() != nil {
		return errInterrupted
	}
	c.offline = err == nil && !c.findServer()
	return err
}

// trustAuthority has the server's certificate verified against BULKHEAD_CA_FILE alone, if that is set.
func (c *client) trustAuthority() error {
	path := c.terminal.Getenv("BULKHEAD_CA_FILE")
	if path == "" {
		return nil
	}
	text, err := app.ReadPEM(path)
	if err != nil {
		return fmt.Errorf("cannot read BULKHEAD_CA_FILE: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(text)) {
		return fmt.Errorf("BULKHEAD_CA_FILE names %s, which holds no certificate; it takes the authority's certificate, not a key", path)
	}
	c.tls, c.http = &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}, egress.NewClient()
	c.http.Transport.(*http.Transport).TLSClientConfig = c.tls
	return nil
}

func (c *client) findServer() bool {
	address, token, found := app.Find(c.folder)
	if found {
		c.url, c.token = address, token
	}
	return found
}

func (c *client) close() error {
	if c.http != nil {
		c.http.CloseIdleConnections()
	}
	if c.release == nil {
		return nil
	}
	return c.release()
}

// commandLine spells a command for the user to run against the same target.
func (c *client) commandLine(words string) string {
	switch {
	case c.urlFlag != "":
		words += " --url " + shellQuote(c.urlFlag)
	case c.dataFlag != "":
		words += " --data " + shellQuote(c.folder)
	}
	return program() + " " + words
}

func (t Terminal) token() (none secrets.Value, err error) {
	text, path := t.Getenv("BULKHEAD_TOKEN"), t.Getenv("BULKHEAD_TOKEN_FILE")
	source := cmp.Or(path, "BULKHEAD_TOKEN")
	switch {
	case text != "" && path != "":
		return none, errors.New("both BULKHEAD_TOKEN and BULKHEAD_TOKEN_FILE are set; unset one")
	case text == "" && path == "":
		return none, &problem{Code: "no_token", Detail: "a server's URL needs a token: set BULKHEAD_TOKEN, or BULKHEAD_TOKEN_FILE to a file such as " +
			app.AdminTokenFile + " in the server's data folder. On the server's own machine, --data needs none"}
	case path != "":
		data, err := os.ReadFile(path)
		if err == nil {
			text, err = textfile.Decode(data)
		}
		if err != nil {
			return none, fmt.Errorf("cannot read BULKHEAD_TOKEN_FILE: %w", err)
		}
	}
	if text = strings.TrimSpace(text); text == "" || strings.ContainsFunc(text, unicode.IsControl) {
		return none, fmt.Errorf("%s should hold one token, on one line", source)
	}
	return secrets.NewValue(text), nil
}

// webURL returns nil unless text is a plain http or https URL.
func webURL(text string) *url.URL {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" || parsed.User != nil || parsed.RawQuery != "" || parsed.Fragment != "" {
		return nil
	}
	return parsed
}

func shellQuote(word string) string {
	if !strings.ContainsAny(word, " \t\n'\"\\$`&|;<>()*?[]{}#!~") {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
