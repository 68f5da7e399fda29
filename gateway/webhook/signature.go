// Package webhook checks the calls of GitHub, GitLab and Standard Webhooks senders, and turns their payloads into prompts.
package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The values of a route's signature setting, besides "standard".
const (
	gitHub = "github"
	gitLab = "gitlab"
)

const (
	keyPrefix = "whsec_"
	tolerance = 5 * time.Minute
)

var (
	// ErrForged is a call that does not prove itself.
	ErrForged = errors.New("the signature is missing, wrong, or more than 5 minutes from the server's time")
	// ErrBadSecret is a secret that cannot serve as the route's key.
	ErrBadSecret = errors.New("want the sender's signing secret: whsec_ and then base64")
)

// Verifier checks one route's calls.
type Verifier struct {
	sender string
	key    []byte
	timed  bool // signed as Standard Webhooks are
}

// NewVerifier returns ErrBadSecret for a secret that cannot serve. A GitLab secret that starts with whsec_ is its signing token.
func NewVerifier(signature, secret string) (v Verifier, err error) {
	v = Verifier{sender: signature, key: []byte(secret)}
	encoded, prefixed := strings.CutPrefix(secret, keyPrefix)
	if v.timed = signature != gitHub && (signature != gitLab || prefixed); v.timed {
		v.key, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	}
	if err != nil || len(v.key) == 0 {
		return Verifier{}, ErrBadSecret
	}
	return v, nil
}

// Verify returns the body of a call that proves itself. It reads none that the headers already give away as forged.
func (v Verifier) Verify(header http.Header, now time.Time, read func() ([]byte, error)) ([]byte, error) {
	var prefix string
	var offered [][]byte
	switch {
	case v.timed:
		id, stamp := header.Get("Webhook-Id"), header.Get("Webhook-Timestamp")
		seconds, err := strconv.ParseInt(stamp, 10, 64)
		if err != nil || id == "" || seconds < now.Add(-tolerance).Unix() || seconds > now.Add(tolerance).Unix() {
			return nil, ErrForged
		}
		prefix = id + "." + stamp + "."
		for entry := range strings.FieldsSeq(header.Get("Webhook-Signature")) {
			offered = appendSum(offered, entry, "v1,", base64.StdEncoding.DecodeString)
		}
	case v.sender == gitHub:
		offered = appendSum(nil, header.Get("X-Hub-Signature-256"), "sha256=", hex.DecodeString)
	case sha256.Sum256([]byte(header.Get("X-Gitlab-Token"))) == sha256.Sum256(v.key): // as sums, so that the time taken tells nothing
		return read()
	}
	if len(offered) == 0 {
		return nil, ErrForged
	}
	body, err := read()
	if err != nil {
		return nil, err
	}
	mac := hmac.New(sha256.New, v.key)
	mac.Write([]byte(prefix))
	mac.Write(body)
	if want := mac.Sum(nil); !slices.ContainsFunc(offered, func(sum []byte) bool { return hmac.Equal(sum, want) }) {
		return nil, ErrForged
	}
	return body, nil
}

func appendSum(sums [][]byte, entry, version string, decode func(string) ([]byte, error)) [][]byte {
	encoded, found := strings.CutPrefix(entry, version)
	if sum, err := decode(encoded); found && err == nil && len(sum) == sha256.Size {
		return append(sums, sum)
	}
	return sums
}
