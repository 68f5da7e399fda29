package api

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"bulkhead/internal/fault"
	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
)

func largeBodiesIn(t *testing.T, room func(context.Context) error) (context.Context, *largeBodies) {
	var files atomic.Int64
	folder, owner := t.TempDir(), spawn.NewGroup(t.Context(), nil)
	t.Cleanup(func() { owner.Stop(nil) })
	return owner.Attach(t.Context()), newLargeBodies(func() (string, error) { return filepath.Join(folder, strconv.FormatInt(files.Add(1), 10)), nil }, room)
}

func enoughRoom(context.Context) error { return nil }

func bodyOf(size int) io.Reader { return strings.NewReader(strings.Repeat("x", size)) }

func TestABodyThatKeepsItsPlaceLetsAnotherProfilesPass(t *testing.T) {
	ctx, large := largeBodiesIn(t, enoughRoom)
	for profile, size := range map[string]int{"a": smallBodyBytes + 1, "b": 2 * smallBodyBytes} {
		body, done, err := large.take(ctx, profile, bodyOf(size))
		if err != nil {
			t.Fatal(err)
		}
		defer done()
		if read, err := io.Copy(io.Discard, body); read != int64(size) {
			t.Errorf("read %d of %d bytes: %v", read, size, err)
		}
	}
}

func TestABodyStopsArrivingWhenTheDiskRunsLow(t *testing.T) {
	asked := 0
	ctx, large := largeBodiesIn(t, func(context.Context) error {
		if asked++; asked > 1 {
			return store.DiskFull()
		}
		return nil
	})
	_, _, err := large.take(ctx, "a", bodyOf(3*smallBodyBytes))
	if !isOurs(err) || fault.As(err).Code != "disk_full" || len(large.lines) > 0 {
		t.Errorf("got %v, with %d lines left", err, len(large.lines))
	}
}

func TestAProfileHasOnlySoManyLargeBodiesUnderWay(t *testing.T) {
	arriving, cutOff := make(chan struct{}), errors.New("cut off")
	ctx, large := largeBodiesIn(t, func(ctx context.Context) error {
		arriving <- struct{}{}
		<-ctx.Done()
		return cutOff
	})
	ctx, cancel := context.WithCancel(ctx)
	ended, text := make(chan error), strings.Repeat("x", smallBodyBytes+1)
	send := func(profile string) {
		_, _, err := large.take(ctx, profile, strings.NewReader(text))
		ended <- err
	}
	for range maxLargeBodies {
		go send("a")
		<-arriving
	}
	go send("a")
	if err := <-ended; fault.As(err) == nil || fault.As(err).Code != "too_many_uploads" {
		t.Errorf("one more got %v", err)
	}
	go send("b")
	<-arriving
	cancel()
	for range maxLargeBodies + 1 {
		if err := <-ended; !errors.Is(err, cutOff) {
			t.Errorf("got %v", err)
		}
	}
	if len(large.lines) > 0 {
		t.Errorf("%d lines are left", len(large.lines))
	}
}
