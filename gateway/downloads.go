package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"bulkhead/internal/agent"
	"bulkhead/internal/channel"
	"bulkhead/internal/fault"
	"bulkhead/internal/media"
	"bulkhead/internal/sessions"
	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
	"bulkhead/internal/textfile"
)

const (
	codeFileUnavailable = "file_unavailable"

	maxDownloadPause = 5 * time.Second
	downloadAttempts = 16 // about a minute's worth
)

// postponed has a turn give up its slot and begin again after a wait.
type postponed struct {
	wait  time.Duration
	cause string
}

func (p *postponed) Error() string { return p.cause }

// checkAttachments refuses at once what is known to be too large.
func checkAttachments(files []channel.Attachment) error {
	var size int64
	for _, file := range files {
		size += file.Size
	}
	return checkFileBytes(size)
}

// awaitsFiles reports whether the message's event must wait for files that its platform still has.
func (m *message) awaitsFiles() bool { return m.messageSeq == 0 && len(m.Attachments) > 0 }

// fetched is what a message's attachments have become.
type fetched struct {
	count int // of the attachments
	files []media.File
	heard []string // the transcripts of voice notes
}

var errMoreParts = errors.New("the album has grown")

// fetchFiles downloads a message's attachments, and stores them together with its event.
func (t *tenant) fetchFiles(ctx context.Context, m *message, failures int, limitMB int64) error {
	if err := t.checkHearing(m); err != nil {
		return err
	}
	scrubber, err := t.scrubbersOf(ctx, m.Origin)
	if err != nil {
		return err
	}
	var got fetched
	for {
		complete, wanted := time.Now().Add(albumQuiet), m.Attachments[got.count:]
		uploads, err := t.download(ctx, m, wanted, failures, scrubber)
		if err != nil {
			return err
		}
		for i, file := range prepare(uploads, scrubber.Scrub) {
			if got.count++; !wanted[i].Voice {
				got.files = append(got.files, file)
				continue
			}
			words, err := t.hear(ctx, m, file)
			if err != nil {
				return err
			}
			got.heard = append(got.heard, scrubber.Scrub(store.CleanText(words)))
		}
		if m.Album != "" && !spawn.Sleep(ctx, time.Until(complete)) {
			return context.Cause(ctx)
		}
		err = t.announceLate(ctx, m, &got, limitMB)
		if full := fault.As(err); full != nil {
			return &agent.Failure{Code: full.Code, Message: full.Message}
		}
		if !errors.Is(err, errMoreParts) {
			return err
		}
	}
}

func (t *tenant) download(turn context.Context, m *message, files []channel.Attachment, failures int, scrubber scrubbers) ([]Upload, error) {
	c := t.channelOf(m.Origin)
	if c == nil {
		return nil, unfetched(scrubber.Scrub(files[0].Name), "the bot that it was sent to is gone")
	}
	bot := c.currentBot()
	if bot == nil {
		return nil, &postponed{wait: maxDownloadPause, cause: "the bot is not connected"}
	}
	// The bot of a routed message reads its token in its own profile, for as long as the turn lasts.
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	defer spawn.OnEnd(turn, cancel)()
	downloader, able := bot.(channel.Downloader)
	uploads := make([]Upload, len(files))
	for i, file := range files {
		var err error
		uploads[i] = Upload{Name: file.Name, Type: file.Type}
		if able && bot.ID() == m.Origin.Bot {
			uploads[i].Data, err = downloader.Download(ctx, file)
		} else {
			err = &channel.SendError{Verdict: channel.Refused, Reason: "it was sent to another bot"}
		}
		if err == nil {
			uploads[i].Data = scrubFile(uploads[i].Data, scrubber.ofOthers())
			continue
		}
		if turn.Err() != nil {
			return nil, context.Cause(turn)
		}
		cause := scrubber.Scrub(err.Error())
		if wait, again := downloadAgain(ctx, bot, err, failures); again {
			return nil, &postponed{wait: wait, cause: cause}
		}
		t.options.Log.WarnContext(turn, "a file could not be downloaded", "session", m.session, "cause", cause)
		// Any other cause can name the operator's addresses.
		if !isRefusal(err) {
			cause = "the download kept failing"
		}
		return nil, unfetched(scrubber.Scrub(file.Name), cause)
	}
	return uploads, nil
}

// scrubFile changes only a file that holds a secret. A profile's own are removed whenever it reads one, but it does not know another's.
func scrubFile(data []byte, others scrubbers) []byte {
	if len(others) == 0 {
		return data
	}
	data = []byte(others.Scrub(string(data)))
	if text, err := textfile.Decode(data); err == nil { // it may be UTF-16
		if clean := others.Scrub(text); clean != text {
			return []byte(clean)
		}
	}
	return data
}

func unfetched(name, cause string) error {
	return &agent.Failure{Code: codeFileUnavailable, Message: fmt.Sprintf("the file %s could not be fetched (%s); please send it again, at most %d MiB in size",
		media.CleanName(name), cause, media.MaxBytes>>20)}
}

func isRefusal(err error) bool {
	failure, classed := errors.AsType[*channel.SendError](err)
	return classed && failure.Verdict == channel.Refused
}

// downloadAgain waits out a platform that is down, since no answer could reach the chat either,
// but not one file that keeps failing.
func downloadAgain(ctx context.Context, bot channel.Bot, err error, failures int) (wait time.Duration, again bool) {
	if isRefusal(err) {
		return 0, false
	}
	wait = backoff(failures, maxDownloadPause)
	if failure, classed := errors.AsType[*channel.SendError](err); classed && failure.Wait > 0 {
		return max(wait, failure.Wait), true
	}
	if failures+1 < downloadAttempts {
		return wait, true
	}
	_, err = bot.Identify(ctx)
	return wait, err != nil
}

// announceLate stores the event of a message that awaits files, with what came, which is nil if they did not.
// From then on no part joins its album; if one has just done so, it stores nothing and returns errMoreParts.
func (t *tenant) announceLate(ctx context.Context, m *message, got *fetched, limitMB int64) error {
	var stored *message
	err := t.options.DB.Persist(ctx, func(tx *store.Tx) (err error) {
		if err := sessions.Lock(tx, m.session); err != nil {
			return err
		}
		// An attempt that seemed to fail may have gone through.
		if stored, err = nextMessage(tx, m.session); err != nil || stored == nil || !stored.awaitsFiles() {
			return err
		}
		switch {
		case got == nil && slices.ContainsFunc(stored.Attachments, isVoice):
			stored.Text = withRemark(stored.Text, "This came with a voice note that was not transcribed.")
		case got == nil:
			stored.Text = withRemark(stored.Text, "This came with a file that did not arrive.")
		case got.count < len(stored.Attachments):
			return nil
		default:
			stored.Text = paragraphs(slices.Concat(got.heard, []string{stored.Text})...)
			if stored.Files, err = addFiles(tx, m, got.files, limitMB); err != nil {
				return err
			}
		}
		if err := t.announce(tx, stored); err != nil {
			return err
		}
		return markRunning(tx, stored, t.options.DB.Node())
	})
	if err != nil || stored == nil {
		return err
	}
	if m.messageSeq, m.Text, m.Attachments = stored.messageSeq, stored.Text, stored.Attachments; m.awaitsFiles() {
		return errMoreParts
	}
	return nil
}
