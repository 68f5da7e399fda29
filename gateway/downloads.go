package gateway

import (
	"context"
	"errors"
	"fmt"
	"time"

	"bulkhead/internal/agent"
	"bulkhead/internal/channel"
	"bulkhead/internal/fault"
	"bulkhead/internal/media"
	"bulkhead/internal/store"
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

// fetchFiles downloads a message's attachments, and stores them together with its event.
func (t *tenant) fetchFiles(ctx context.Context, m *message, failures int, limitMB int64) error {
	bot := t.channelOf(m.Origin).currentBot()
	if bot == nil {
		return &postponed{wait: maxDownloadPause, cause: "the profile's bot is not connected"}
	}
	scrubber, err := t.options.Secrets.Scrubber(ctx)
	if err != nil {
		return err
	}
	downloader, able := bot.(channel.Downloader)
	uploads := make([]Upload, len(m.Attachments))
	for i, file := range m.Attachments {
		uploads[i] = Upload{Name: file.Name, Type: file.Type}
		if able && bot.ID() == m.Origin.Bot {
			uploads[i].Data, err = downloader.Download(ctx, file)
		} else {
			err = &channel.SendError{Verdict: channel.Refused, Reason: "it was sent to another bot"}
		}
		if err == nil {
			continue
		}
		cause := scrubber.Scrub(err.Error())
		if wait, again := downloadAgain(ctx, bot, err, failures); again {
			return &postponed{wait: wait, cause: cause}
		}
		t.options.Log.WarnContext(ctx, "a file could not be downloaded", "session", m.session, "cause", cause)
		// Any other cause can name the operator's addresses.
		if !isRefusal(err) {
			cause = "the download kept failing"
		}
		return &agent.Failure{Code: codeFileUnavailable, Message: fmt.Sprintf("the file %s could not be fetched (%s); please send it again, at most %d MiB in size",
			media.CleanName(scrubber.Scrub(file.Name)), cause, media.MaxBytes>>20)}
	}
	err = t.announceLate(ctx, m, prepare(uploads, scrubber.Scrub), limitMB)
	if full := fault.As(err); full != nil {
		return &agent.Failure{Code: full.Code, Message: full.Message}
	}
	return err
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

// announceLate stores the event of a message that awaits files, with those that came.
func (t *tenant) announceLate(ctx context.Context, m *message, files []media.File, limitMB int64) error {
	var stored *message
	err := t.options.DB.Persist(ctx, func(tx *store.Tx) (err error) {
		// An attempt that seemed to fail may have gone through.
		if stored, err = nextMessage(tx, m.session); err != nil || stored == nil || !stored.awaitsFiles() {
			return err
		}
		if stored.Files, err = addFiles(tx, m, files, limitMB); err != nil {
			return err
		}
		if len(files) == 0 {
			stored.Text = withRemark(stored.Text, "This came with a file that did not arrive.")
		}
		if err := t.announce(tx, stored); err != nil {
			return err
		}
		return markRunning(tx, stored, t.options.DB.Node())
	})
	if err == nil && stored != nil {
		m.messageSeq = stored.messageSeq
	}
	return err
}
