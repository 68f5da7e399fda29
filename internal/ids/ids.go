// Package ids makes opaque identifiers.
package ids

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// New returns a random id of 80 bits.
func New() string { return strings.ToLower(rand.Text()[:16]) }

// Token returns a random credential of 256 bits, with a prefix that secret scanners can look for.
func Token() string { return "bh_" + strings.ToLower(rand.Text()+rand.Text()) }

// Digest returns an id of 128 bits that stands for the parts and does not reveal them.
func Digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:16])
}
