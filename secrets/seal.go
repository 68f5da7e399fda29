package secrets

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"strings"
)

const keyBytes = 32

// key is an AES-256-GCM key.
type key []byte

func newKey() key {
	k := make(key, keyBytes)
	_, _ = rand.Read(k) // never fails
	return k
}

// NewMasterKey returns a random master key in its written form.
func NewMasterKey() Value { return NewValue(base64.StdEncoding.EncodeToString(newKey())) }

func parseMasterKey(written Value) (key, error) {
	text := strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(strings.TrimSpace(written.Reveal()))
	k, err := base64.RawStdEncoding.DecodeString(text)
	if err != nil || len(k) != keyBytes {
		return nil, errors.New("the master key (BULKHEAD_MASTER_KEY) must be 32 bytes in base64; `openssl rand -base64 32` makes one")
	}
	return k, nil
}

// place is associated data: a sealed value opens only in the row that it was made for.
// The shared secrets have no profile id, and a data key has no name.
func place(profileID, name string) []byte { return []byte("bulkhead/1/" + profileID + "/" + name) }

func (k key) aead() (cipher.AEAD, error) {
	block, err := aes.NewCipher(k)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func (k key) seal(plain, place []byte) ([]byte, error) {
	aead, err := k.aead()
	if err != nil {
		return nil, err
	}
	return aead.Seal(nil, nil, plain, place), nil
}

func (k key) open(sealed, place []byte) ([]byte, error) {
	aead, err := k.aead()
	if err != nil {
		return nil, err
	}
	return aead.Open(nil, nil, sealed, place)
}
