package discord

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/egress"
	"bulkhead/internal/media"
)

const downloadTimeout = 3 * time.Minute

type attachment struct {
	ID   string `json:"id"`
	Name string `json:"filename"`
	Type string `json:"content_type"`
	Size int64  `json:"size"`
	URL  string `json:"url"`
}

// files names each attachment by its message as well as its URL, since the URL expires.
func (m message) files() (files []channel.Attachment) {
	const voiceFlag = 1 << 13
	for _, a := range m.allAttachments() {
		files = append(files, channel.Attachment{
			ID:   strings.Join([]string{m.Channel, m.ID, a.ID, a.URL}, " "),
			Name: cmp.Or(a.Name, "file"), Type: a.Type, Size: a.Size, Voice: m.Flags&voiceFlag != 0,
		})
	}
	return files
}

func (b *bot) Download(ctx context.Context, file channel.Attachment) ([]byte, error) {
	fields := strings.SplitN(file.ID, " ", 4)
	if len(fields) != 4 {
		return nil, &channel.SendError{Verdict: channel.Refused, Reason: "it is not a file of Discord's"}
	}
	data, err := b.fetch(ctx, fields[3])
	if status := failureOf(err).status; status != http.StatusForbidden && status != http.StatusNotFound {
		return data, sendError(err)
	}
	var fresh message
	if err := b.call(ctx, request{method: http.MethodGet, route: messageRoute, ids: fields[:2]}, &fresh); err != nil {
		return nil, sendError(err)
	}
	for _, a := range fresh.allAttachments() {
		if a.ID == fields[2] {
			data, err = b.fetch(ctx, a.URL)
			break
		}
	}
	return data, sendError(err)
}

// fetch sends no token: the URL is signed, and its host is not the API's.
func (b *bot) fetch(ctx context.Context, address string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	out, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil || !b.mayFollow(out.URL) {
		return nil, &callError{verdict: channel.Refused, text: "Discord gave no usable address for the file"}
	}
	out.Header.Set("User-Agent", userAgent)
	response, silence := channel.Do(b.link.HTTP, out)
	if silence != nil {
		return nil, errors.New("the file server of Discord: " + silence.Reason)
	}
	defer func() { _ = response.Body.Close() }()
	if status := response.StatusCode; status != http.StatusOK {
		failure := &callError{status: status, text: fmt.Sprintf("Discord's file server answered HTTP %d", status), wait: headerSeconds(response.Header, "Retry-After")}
		if status < http.StatusInternalServerError && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout {
			failure.verdict = channel.Refused
		}
		return nil, failure
	}
	data, err := media.Read(response.Body)
	if errors.Is(err, media.ErrTooLarge) {
		return nil, &callError{verdict: channel.Refused, text: "the file is too big"}
	} else if err != nil {
		return nil, fmt.Errorf("the download from Discord was cut short: %w", err)
	}
	return data, nil
}

// mayFollow refuses an address without TLS from an API with it.
func (b *bot) mayFollow(to *url.URL) bool {
	api, err := url.Parse(b.settings.APIURL)
	return err == nil && to.Host != "" && (to.Scheme == "wss" || egress.MayLead(api, to) || api.Scheme == "http" && to.Scheme == "ws")
}

func (b *bot) Upload(ctx context.Context, to channel.Address, file media.File) (string, error) {
	id, err := b.send(ctx, to, channel.Part{}, &file)
	return id, sendError(err)
}

// fileSlot ties a part of a form to the message that it comes with.
type fileSlot struct {
	ID   string `json:"id"`
	Name string `json:"filename"`
}
