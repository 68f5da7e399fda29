package gateway

import (
	"context"
	"errors"
	"hash/fnv"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

const (
	minFrameInterval = 250 * time.Millisecond
	firstWordsDelay  = 500 * time.Millisecond // an answer that is late but comes at once is just sent, too
	draftRenewal     = 20 * time.Second       // a draft that is left alone soon vanishes
)

// presenter shows one stream in its chat. It only ever shows frames: the lane puts the answer in their place.
type presenter struct {
	*chatChannel
	answering *tenant // whose turn it is; for a routed message, not the channel's profile
	stream    *stream
	to        origin
	message   int64
	turn      string

	loaded    bool    // frames has what an earlier run of the turn left
	frames    []frame // as stored
	draft     channel.Part
	draftedAt time.Time
	noDrafts  bool
	primed    bool // firstWordsDelay is over
	gaveUp    bool
	failures  int
	typeAt    time.Time
}

// run returns when the stream stops.
func (p *presenter) run(ctx context.Context, frameAt time.Time) {
	running, interrupt := context.WithCancel(ctx)
	defer interrupt()
	if !p.stream.whileRunning(func() { p.stream.interrupt = interrupt }) {
		return
	}
	defer p.clearIfAbandoned(ctx)
	p.streams.count(p.to.Chat, 1)
	defer p.streams.count(p.to.Chat, -1)
	for behind := false; running.Err() == nil; {
		behind = behind || !p.draftedAt.IsZero() && time.Since(p.draftedAt) >= draftRenewal
		if behind && !time.Now().Before(frameAt) {
			var rest time.Duration
			rest, behind = p.catchUp(ctx, running)
			frameAt = time.Now().Add(max(rest, minFrameInterval))
		}
		if !time.Now().Before(p.typeAt) && running.Err() == nil {
			p.typeAt = p.showTyping(ctx)
		}
		wakeAt, changed := p.typeAt, p.stream.changed
		if behind {
			if changed = nil; frameAt.Before(wakeAt) {
				wakeAt = frameAt
			}
		}
		select {
		case <-changed:
			behind = true
		case <-time.After(time.Until(wakeAt)):
		case <-running.Done():
		}
	}
}

// catchUp makes at most one call. It returns how long to rest, and whether the chat may still be behind.
func (p *presenter) catchUp(ctx, running context.Context) (rest time.Duration, behind bool) {
	config, configured := configOf(p.platform, p.scope.Info().Settings)
	// Another bot would act on a first frame.
	if !configured || p.gaveUp || p.to.FromBot || !config.Audience.Streaming && !config.Audience.ToolProgress {
		return time.Second, false
	}
	bot := p.liveBot(p.to)
	editor, able := bot.(channel.Editor)
	if !able || p.backlog(p.to.Chat) > 0 {
		return time.Second, bot == nil || able
	}
	call, err := p.plan(ctx, bot, config.Audience)
	if call == nil || p.showsAny() {
		p.primed = false
	} else if !p.primed {
		p.primed = true
		return firstWordsDelay, true
	}
	if call != nil {
		err = p.present(ctx, running, bot, config.Audience)
	}
	// Frames that used up the chat's rate would hold up its answers.
	rest = editor.FrameInterval(p.to.Chat) * time.Duration(p.streams.count(p.to.Chat, 0))
	if err == nil {
		p.failures = 0
		return rest, call != nil
	}
	if _, fromPlatform := errors.AsType[*channel.SendError](err); !fromPlatform && running.Err() == nil {
		p.options.Log.WarnContext(ctx, "cannot show a frame of an answer", "platform", p.platform.Name(), "error", err)
	}
	p.failures++
	return max(rest, backoff(p.failures, maxRetryPause)), true
}

func (p *presenter) showsAny() bool { return len(p.frames) > 0 || !p.draftedAt.IsZero() }

// present makes the call that is due once the chat may take one.
func (p *presenter) present(ctx, running context.Context, bot channel.Bot, audience *profiles.Audience) error {
	if err := bot.Pace(running, p.to.Chat); err != nil {
		return err
	}
	lane, giveBack := p.borrowLane(p.to.Chat)
	if lane == nil {
		return nil
	}
	defer giveBack()
	call, err := p.plan(ctx, bot, audience) // afresh, since the wait may have been long
	if call == nil {
		return err
	}
	p.inFlight.add(1)
	defer p.inFlight.add(-1)
	if p.sendsEnded.Load() || running.Err() != nil {
		return nil
	}
	err = call(ctx)
	p.typeAt = time.Now().Add(typingAfterFrame)
	failure, fromPlatform := errors.AsType[*channel.SendError](err)
	if !fromPlatform {
		return err
	}
	failure.Reason = p.scrub(ctx, failure.Reason)
	p.options.Log.DebugContext(ctx, "a frame was not shown", "platform", p.platform.Name(), "chat", p.to.Chat, "cause", failure.Reason)
	switch {
	case failure.Verdict == channel.BadToken:
		p.fail(ctx, bot, failure)
	case failure.Verdict == channel.Retry && failure.Wait > 0:
		p.options.Metrics.Deliveries.WithLabelValues(p.platform.Name(), "rate_limited").Inc()
		hold := &outgoing{channel: p.chatChannel, to: p.to, turn: onlyWaits, notBefore: time.Now().Add(failure.Wait)}
		return p.options.DB.Persist(ctx, hold.enqueue)
	}
	return err
}

// newest returns the Markdown that the chat should show now, or false if it should be left alone.
func (p *presenter) newest(ctx context.Context, audience *profiles.Audience) (markdown string, show bool, err error) {
	var text string
	var tools []string
	p.stream.whileRunning(func() {
		if show = !p.stream.asking; !show {
			return
		}
		if audience.Streaming {
			text = string(p.stream.text)
		}
		if audience.ToolProgress {
			tools = p.stream.tools
		}
	})
	if p.answering == p.tenant { // the agent has scrubbed it
		return frameText(text, tools), show, nil
	}
	scrubber, err := p.options.Secrets.Scrubber(ctx)
	if err != nil {
		return "", false, err
	}
	text, _ = scrubber.Split(text)
	return scrubber.Scrub(frameText(text, tools)), show, nil
}

// plan returns the call that brings the chat a step closer to the stream, or nil.
func (p *presenter) plan(ctx context.Context, bot channel.Bot, audience *profiles.Audience) (call func(context.Context) error, err error) {
	markdown, show, err := p.newest(ctx, audience)
	if !show || markdown == "" && !p.loaded {
		return nil, err
	}
	if !p.loaded {
		row, err := findStream(p.options.DB.Read(ctx), p.turn)
		if err != nil {
			return nil, err
		}
		p.frames, p.loaded = row.frames, true
	}
	if markdown == "" { // what was shown has been withdrawn
		if markdown = unfinished; !p.showsAny() || !audience.Streaming {
			return nil, nil
		}
	}
	parts := p.platform.Render(store.CleanText(markdown))
	if len(parts) == 0 {
		return nil, nil
	}
	drafter, able := bot.(channel.Drafter)
	if !able || p.noDrafts || len(p.frames) > 0 || !drafter.Drafts(p.to.Address) {
		p.draftedAt = time.Time{}
		return p.planPosted(bot, parts, !audience.Streaming), nil
	}
	if last := parts[len(parts)-1]; last.Formatted != p.draft.Formatted || time.Since(p.draftedAt) >= draftRenewal {
		return func(ctx context.Context) error { return p.showDraft(ctx, drafter, last) }, nil
	}
	return nil, nil
}

func (p *presenter) showDraft(ctx context.Context, drafter channel.Drafter, part channel.Part) error {
	id := fnv.New32()
	_, _ = id.Write([]byte(p.turn)) // it cannot fail
	failure := classify(drafter.Draft(ctx, p.to.Address, int64(id.Sum32()>>1|1), part))
	if failure != nil {
		p.noDrafts = failure.Verdict == channel.Refused
		return failure
	}
	p.draft, p.draftedAt = part, time.Now()
	return nil
}

// clearIfAbandoned removes the frames of a routed turn whose profile has been deleted, since no answer will.
func (p *presenter) clearIfAbandoned(ctx context.Context) {
	if _, err := profiles.From(p.answering.ctx); err == nil || len(p.frames) == 0 || p.answering == p.tenant {
		return
	}
	p.streams.posted.Delete(p.message)
	end := &outgoing{channel: p.chatChannel, to: p.to, turn: p.turn}
	if err := p.options.DB.Persist(ctx, end.enqueue); err != nil && ctx.Err() == nil {
		p.options.Log.WarnContext(ctx, "cannot remove an unfinished answer", "platform", p.platform.Name(), "error", err)
	}
}
