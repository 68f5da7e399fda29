package discord

import (
	"encoding/base64"
	"strconv"
	"testing"
	"time"
)

func FuzzATicketAndATokenNameWhatTheyWereMadeFrom(f *testing.F) {
	f.Add(uint64(1234567890123456789), "to:ken", int64(1_700_000_000_000))
	f.Add(uint64(0), "interaction:1:x:", int64(-1))
	f.Fuzz(func(t *testing.T, number uint64, text string, received int64) {
		id := strconv.FormatUint(number, 10)
		made := ticket{application: id, token: text, received: time.UnixMilli(received)}
		if read, ok := parseTicket(made.String()); ok != (text != "") || ok && read.String() != made.String() {
			t.Errorf("%s came back as %s, %t", made, read, ok)
		}
		if read, ok := parseTicket(text); ok && (read.token == "" || isID(text)) {
			t.Errorf("%q passed for the ticket %s", text, read)
		}
		if got := ownerOf(base64.RawStdEncoding.EncodeToString([]byte(id)) + "." + text); got != id {
			t.Errorf("the token of %s names %s", id, got)
		}
		if got := ownerOf(text); got != unnamedBot && !isID(got) {
			t.Errorf("%q names %q", text, got)
		}
	})
}
