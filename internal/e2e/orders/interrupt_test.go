package orders

import "testing"

func (w *world) interruptOnlyOwn(t *testing.T) {
	c := w.add(t, "interrupt")
	c.hold(thread(member, "slow"))
	c.queue(thread(owner, "unrelated"))
	c.release()
	c.wantSent("slow", "unrelated")
}
