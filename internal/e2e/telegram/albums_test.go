package telegram

import (
	"testing"
	"time"

	"bulkhead/internal/e2e"
	fake "bulkhead/internal/fake/telegram"
)

// album composes the updates of an album of three notes, a to c.
func (p *profile) album(m fake.Message, captionAt int) (parts []fake.Update) {
	var files []fake.File
	for _, name := range []string{"a", "b", "c"} {
		files = append(files, fake.File{Name: name, Data: []byte("note " + name)})
	}
	for _, part := range p.Album(m, captionAt, files...) {
		parts = append(parts, p.Compose(part))
	}
	return parts
}

func (p *profile) pollEach(updates ...fake.Update) {
	for _, u := range updates {
		p.QueueUpdates(u)
		p.AwaitConfirmed()
	}
}

func anAlbumIsOneTurnAcrossPolls(t *testing.T, w *world) func() {
	p := w.add(t, "polled", "", "people: {members: {messages_per_hour: 2}}")
	release, parts := p.holdDownloads(), p.album(fake.Private(member, "compare these"), 1)
	p.pollEach(parts[0], parts[1])
	p.OfferAgain(parts[0], parts[1])
	last := time.Now()
	p.pollEach(parts[2], p.ComposeEdit(parts[1], "compare those"))
	release()
	return func() {
		if waited := p.AwaitText("echo: compare those").At.Sub(last); waited < time.Second {
			t.Errorf("the turn waited only %s for another part", waited)
		}
		p.OfferAgain(parts...)
		p.exchange(fake.Private(member, "thanks"), "echo: thanks")
		p.wantMessages("compare those +a +b +c", "thanks")
		e2e.Equal(t, "the downloads", len(p.Calls(fake.Download)), 3)
	}
}

func anAlbumIsOneTurnByWebhook(t *testing.T, w *world) func() {
	p := w.add(t, "hooked", byWebhook, "")
	release := p.holdDownloads()
	p.post(p.album(fake.Private(owner, "first"), 0)...)
	p.post(p.album(fake.Private(owner, "second"), 2)...)
	release()
	return func() {
		p.AwaitText("echo: second")
		p.wantMessages("first +a +b +c", "second +a +b +c")
	}
}

func aGroupsAlbumIsAddressedByAnyPart(t *testing.T, w *world) func() {
	p := w.add(t, "gated", "", "")
	release := p.holdDownloads()
	p.pollEach(p.album(fake.Group(group, member, "for you all"), 0)...)
	p.QueueUpdates(p.album(fake.Group(group, stranger, p.Mention()+" from outside"), 1)...)
	p.pollEach(p.album(fake.Group(group, member, p.Mention()+" at the start"), 0)...)
	p.QueueUpdates(p.album(fake.Group(group, member, p.Mention()+" in the middle"), 1)...)
	parts := p.album(fake.Group(group, member, p.Mention()+" at the end"), 2)
	p.pollEach(parts...)
	release()
	return func() {
		e2e.Equal(t, "the part that is replied to", p.AwaitText("echo: at the end").ReplyTo, parts[2].MessageID)
		p.wantMessages("at the start +a +b +c", "in the middle +a +b +c", "at the end +a +b +c")
		e2e.Equal(t, "the answers", len(p.Sent()), 3)
	}
}

func anAlbumThatIsTooLargeIsSplit(t *testing.T, w *world) func() {
	p := w.add(t, "large", "", "")
	parts := p.album(fake.Private(owner, "look"), 0)
	for i, size := range []int{15 << 20, 21 << 20, 15 << 20} {
		parts[i].Body["message"].(fake.Object)["document"].(fake.Object)["file_size"] = size
	}
	p.QueueUpdates(parts...)
	return func() {
		p.AwaitText("too large")
		p.AwaitSent(3)
		p.wantMessages("look +a", " +c")
	}
}

func anAlbumSurvivesAKill(t *testing.T, w *world) func() {
	p := w.add(t, "killed", "", "")
	release := p.holdDownloads()
	begun, held := p.album(fake.Group(group, owner, p.Mention()+" begun"), 0), p.album(fake.Group(group, owner, p.Mention()+" held"), 2)
	p.pollEach(begun[0], begun[1], held[0], held[1])
	return func() {
		p.OfferAgain(begun[1], held[1])
		p.pollEach(begun[2], held[2])
		release()
		p.AwaitText("echo: held")
		p.wantMessages("begun +a +b +c", "held +a +b +c")
	}
}
