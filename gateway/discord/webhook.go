package discord

import (
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"bulkhead/internal/channel"
)

func (b *bot) Hook(ctx context.Context, header http.Header, body []byte, inbox channel.Inbox) ([]byte, error) {
	key, err := hex.DecodeString(b.settings.PublicKey)
	if err != nil || len(key) != ed25519.PublicKeySize {
		return nil, channel.ErrNoWebhook
	}
	if !isSigned(key, header, body) {
		return nil, channel.ErrForged
	}
	var i interaction
	b.decode(ctx, body, &i)
	ctx, cancel := context.WithTimeout(ctx, storeWithin)
	defer cancel()
	var reply answer
	if err := b.interact(ctx, i, inbox, func(a answer) { reply = a }); err != nil {
		return nil, err
	}
	return json.Marshal(reply)
}

func isSigned(key ed25519.PublicKey, header http.Header, body []byte) bool {
	stamp := header.Get("X-Signature-Timestamp")
	signedAt, err := strconv.ParseInt(stamp, 10, 64)
	if err != nil || time.Since(time.Unix(signedAt, 0)).Abs() > maxClockGap {
		return false
	}
	signature, err := hex.DecodeString(header.Get("X-Signature-Ed25519"))
	return err == nil && ed25519.Verify(key, append([]byte(stamp), body...), signature)
}
