package app

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"bulkhead/internal/spawn"
)

func forcedCollections() uint32 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.NumForcedGC
}

func TestMemoryIsHandedBackAfterABurstAndNeverDuringOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		owner := spawn.NewGroup(t.Context(), nil)
		defer owner.Stop(nil)
		trim, before := &trimmer{ctx: owner.Context(t.Context())}, forcedCollections()
		var garbage []byte
		for range 20 {
			garbage = make([]byte, trimWorth)
			trim.workEnded("turn")
			time.Sleep(trimAfter / 3)
		}
		if forced := forcedCollections() - before; forced != 0 {
			t.Errorf("%d collections were forced during a burst of %d bytes a step", forced, len(garbage))
		}
		time.Sleep(time.Hour)
		trim.workEnded("a ping, which leaves nothing worth collecting")
		time.Sleep(time.Hour)
		if forced := forcedCollections() - before; forced != 2 || trim.armed.Load() || trim.settling.Load() {
			t.Errorf("%d collections were forced, want one at the quiet and one when connections have closed, and no timer left", forced)
		}
	})
}
