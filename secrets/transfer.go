package secrets

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"errors"
)

const passphraseRounds = 600_000

// ErrWrongLock means that a profile's data key was wrapped under another master key or passphrase.
var ErrWrongLock = errors.New("the key or passphrase does not open the profile's secrets")

// A Lock is what a profile's data key is wrapped under.
type Lock struct{ key key }

// Lock returns the master key's.
func (v *Vault) Lock() Lock { return Lock{v.master} }

// MasterLock returns that of another installation's master key.
func MasterLock(masterKey Value) (Lock, error) {
	master, err := parseMasterKey(masterKey)
	return Lock{master}, err
}

// PassphraseLock returns the lock that a passphrase makes with a salt.
func PassphraseLock(passphrase Value, salt string) (Lock, error) {
	derived, err := pbkdf2.Key(sha256.New, passphrase.Reveal(), []byte(salt), passphraseRounds, keyBytes)
	return Lock{derived}, err
}

// A Transfer seals a profile's values again under a new data key, and shows none of them.
type Transfer struct {
	// Wrapped is the new data key.
	Wrapped      []byte
	fromID, toID string
	from, to     key
}

// NewTransfer begins one from a profile and its wrapped data key to another profile and lock.
func NewTransfer(from Lock, fromID string, wrapped []byte, to Lock, toID string) (t *Transfer, err error) {
	t = &Transfer{fromID: fromID, toID: toID, to: newKey()}
	if t.from, err = from.key.open(wrapped, place(fromID, "")); err != nil {
		return nil, ErrWrongLock
	}
	t.Wrapped, err = to.key.seal(t.to, place(toID, ""))
	return t, err
}

// Secret transfers a stored secret.
func (t *Transfer) Secret(name string, sealed []byte) ([]byte, error) {
	return t.move(sealed, place(t.fromID, name), place(t.toID, name))
}

// Data transfers what Seal made.
func (t *Transfer) Data(label string, sealed []byte) ([]byte, error) {
	return t.move(sealed, dataPlace(t.fromID, label), dataPlace(t.toID, label))
}

func (t *Transfer) move(sealed, from, to []byte) ([]byte, error) {
	plain, err := t.from.open(sealed, from)
	if err != nil {
		return nil, ErrUnreadable
	}
	return t.to.seal(plain, to)
}
