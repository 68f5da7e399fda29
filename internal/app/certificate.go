package app

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"bulkhead/internal/textfile"
)

const (
	maxPEMBytes = 1 << 20
	// The files are read again at a handshake, at most this often, so an idle server has no timer.
	certificateRecheck = time.Second
)

// certificate is the last good pair that its two files have held.
type certificate struct {
	certFile, keyFile string

	mu      sync.Mutex
	pair    *tls.Certificate
	readAt  time.Time
	refusal string // the last one logged
	digest  [sha256.Size]byte
}

func loadCertificate(certFile, keyFile string) (*certificate, error) {
	c := &certificate{certFile: certFile, keyFile: keyFile}
	_, err := c.reload()
	return c, err
}

func (c *certificate) current(ctx context.Context, log *slog.Logger) *tls.Certificate {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.readAt) < certificateRecheck {
		return c.pair
	}
	switch renewed, err := c.reload(); {
	case err == nil:
		if c.refusal = ""; renewed {
			log.InfoContext(ctx, "took up a renewed TLS certificate", "expires", c.pair.Leaf.NotAfter)
		}
	case err.Error() != c.refusal:
		c.refusal = err.Error()
		log.ErrorContext(ctx, "the TLS files were refused; the last good certificate keeps serving", "error", err)
	}
	return c.pair
}

func (c *certificate) reload() (renewed bool, err error) {
	c.readAt = time.Now()
	chain, err := ReadPEM(c.certFile)
	if err != nil {
		return false, fmt.Errorf("cannot read --tls-cert: %w", err)
	}
	key, err := ReadPEM(c.keyFile)
	if err != nil {
		return false, fmt.Errorf("cannot read --tls-key: %w", err)
	}
	digest := sha256.Sum256([]byte(chain + key))
	if digest == c.digest {
		return false, nil
	}
	pair, err := tls.X509KeyPair([]byte(chain), []byte(key))
	switch {
	case err != nil && strings.Contains(key, "ENCRYPTED"):
		return false, fmt.Errorf("the key in %s has a passphrase; `openssl pkey -in FILE -out NEW` writes it without one", c.keyFile)
	case err != nil:
		return false, fmt.Errorf("%s and %s are not a certificate and its key (%w); --tls-cert takes the chain in PEM, the server's own first, and --tls-key that one's key", c.certFile, c.keyFile, err)
	case c.pair != nil && validity(&pair) != nil && validity(c.pair) == nil:
		return false, validity(&pair)
	}
	c.pair, c.digest = &pair, digest
	return true, nil
}

// validity says why clients refuse a certificate today.
func validity(pair *tls.Certificate) error {
	switch now := time.Now(); {
	case now.After(pair.Leaf.NotAfter):
		return fmt.Errorf("the TLS certificate expired at %s", pair.Leaf.NotAfter.Format(time.RFC3339))
	case now.Before(pair.Leaf.NotBefore):
		return fmt.Errorf("the TLS certificate is not valid before %s", pair.Leaf.NotBefore.Format(time.RFC3339))
	}
	return nil
}

// ReadPEM returns the text of a file of certificates or keys, however an editor has saved it.
func ReadPEM(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // a pipe would hold every handshake
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxPEMBytes+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxPEMBytes {
		return "", fmt.Errorf("%s is larger than the limit of 1 MiB", path)
	}
	text, err := textfile.Decode(data)
	if err == nil && !strings.Contains(text, "-----BEGIN ") {
		err = errors.New("it has no -----BEGIN line")
	}
	if err != nil {
		return "", fmt.Errorf("%s is not in PEM format (%w); openssl converts DER and PKCS #12", path, err)
	}
	var clean strings.Builder
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			clean.WriteString(line + "\n")
		}
	}
	return clean.String(), nil
}
