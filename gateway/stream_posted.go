package gateway

import (
	"context"
	"slices"

	"bulkhead/internal/channel"
	"bulkhead/internal/store"
)

// planPosted is plan for a chat where frames are real messages.
func (p *presenter) planPosted(bot channel.Bot, parts []channel.Part, passing bool) func(context.Context) error {
	editor, last := bot.(channel.Editor), len(p.frames)-1
	var overtaken bool
	p.stream.whileRunning(func() {
		p.stream.overtaken = p.stream.overtaken && last >= 0
		overtaken = p.stream.overtaken
	})
	switch {
	case last >= 0 && p.frames[last].ID == "":
		if p.gaveUp = !remembers(bot, p.frames[last].SentAt); p.gaveUp { // another try might leave another stray frame
			return nil
		}
		return func(ctx context.Context) error {
			return p.post(ctx, bot, parts[min(last, len(parts)-1)], p.frames[last], last)
		}
	case overtaken || len(p.frames) > len(parts):
		return func(ctx context.Context) error {
			if failure := classify(editor.Delete(ctx, p.chat(), p.frames[last].ID)); failure != nil {
				p.gaveUp = failure.Verdict == channel.Refused
				return failure
			}
			return p.store(ctx, p.frames[:last])
		}
	}
	for i, part := range parts {
		if i > last {
			return func(ctx context.Context) error { return p.post(ctx, bot, part, newFrame(passing), i) }
		}
		if f := &p.frames[i]; f.shows != part.Formatted {
			return func(ctx context.Context) error {
				f.shows = ""
				if failure := classify(editor.Edit(ctx, p.chat(), f.ID, part)); failure != nil {
					p.gaveUp = failure.Verdict == channel.Refused
					return failure
				}
				f.shows = part.Formatted
				return nil
			}
		}
	}
	return nil
}

func (p *presenter) chat() channel.Address {
	return channel.Address{Chat: p.to.Chat, Thread: p.to.Thread}
}

// post sends a frame as the last one. It is stored first, so that a crash leaves word of it.
func (p *presenter) post(ctx context.Context, bot channel.Bot, part channel.Part, f frame, place int) error {
	first := place == len(p.frames)
	if first {
		if !p.stream.whileRunning(func() { p.streams.posted.Store(p.message, true) }) {
			return nil
		}
		if err := p.store(ctx, append(slices.Clip(p.frames), f)); err != nil {
			return err
		}
	}
	to := p.chat()
	if part.Key, part.Redrawn = f.Key, !first; place == 0 {
		to.ReplyTo = p.to.ReplyTo
	}
	id, err := bot.Send(ctx, to, part)
	if failure := classify(err); failure != nil {
		if p.gaveUp = failure.Verdict == channel.Refused; first && failure.Verdict != channel.Unknown {
			if err := p.store(ctx, p.frames[:place]); err != nil {
				return err
			}
		}
		return failure
	}
	if f.ID = id; first { // a repeat may have found an older text
		f.shows = part.Formatted
	}
	return p.store(ctx, append(p.frames[:place], f))
}

func (p *presenter) store(ctx context.Context, frames []frame) error {
	err := p.options.DB.Persist(ctx, func(tx *store.Tx) error { return saveStream(tx, p.to, p.turn, frames) })
	if err == nil {
		p.frames = frames
	}
	return err
}
