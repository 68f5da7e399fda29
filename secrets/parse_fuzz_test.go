package secrets

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"
	"testing"
)

func FuzzAStreamIsScrubbedLikeTheWholeText(f *testing.F) {
	f.Add("abcdabcdabcd", "cdabcd&xyz\"", "say ", "abcdab", uint8(2))
	f.Add("aaaaaaaa", "short", "aaa", "", uint8(0))
	f.Fuzz(func(t *testing.T, first, second, before, after string, size uint8) {
		if len(first)+len(second)+len(before)+len(after) > 500 {
			t.Skip()
		}
		var s Scrubber
		s.Add(NewValue(first))
		s.Add(NewValue(second))
		text := before + first + after + second + before
		var shown, held string
		for piece := range slices.Chunk([]byte(text), int(size)+1) {
			var safe string
			safe, held = s.Split(held + string(piece))
			shown += safe
		}
		whole := s.Scrub(text)
		if shown += s.Scrub(held); shown != whole {
			t.Errorf("%q at once, but %q in pieces", whole, shown)
		}
		for between := range strings.SplitSeq(whole, redacted) {
			if secret := strings.TrimSpace(first); len(secret) >= minScrubbed && strings.Contains(between, secret) {
				t.Errorf("%q still holds %q", whole, secret)
			}
		}
	})
}

func FuzzAMasterKeyReadsInEveryBase64(f *testing.F) {
	f.Add(bytes.Repeat([]byte{0xfb, 0xff}, keyBytes/2))
	f.Add([]byte("short"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := parseMasterKey(NewValue(string(data))); err == nil && len(got) != keyBytes {
			t.Errorf("a key of %d bytes", len(got))
		}
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
			got, err := parseMasterKey(NewValue(encoding.EncodeToString(data) + "\r\n"))
			if (err == nil) != (len(data) == keyBytes) || err == nil && !bytes.Equal(got, data) {
				t.Errorf("%x became %x, %v", data, got, err)
			}
		}
	})
}
