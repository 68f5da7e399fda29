package slack

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/egress"
	"bulkhead/internal/media"
)

const (
	downloadTimeout = 3 * time.Minute
	maxDownloadHops = 4
	slowestUpload   = 100 << 10 // bytes a second
)

// remoteFile is a file of a message.
type remoteFile struct {
	ID, Name, Mimetype, Subtype, Mode string
	Size                              int64
	External                          bool   `json:"is_external"`
	URL                               string `json:"url_private"`
	DownloadURL                       string `json:"url_private_download"`
}

// attach gives a message its files. Each is known by its address or, where Slack withholds that, by its id.
func attach(in *channel.Inbound, files []remoteFile) {
	for _, f := range files {
		switch id := cmp.Or(f.DownloadURL, f.URL, f.ID); {
		case f.External || f.Mode == "external":
			in.Unsupported = "file from another service"
		case id == "" || f.Mode == "tombstone" || f.Mode == "hidden_by_limit":
			in.Unsupported = "file that Slack no longer offers"
		default:
			in.Files = append(in.Files, channel.Attachment{ID: id, Name: cmp.Or(f.Name, "file"), Type: f.Mimetype, Size: max(f.Size, 0), Voice: f.Subtype == "slack_audio"})
		}
	}
}

// isSlacks reports whether an address is at one of Slack's own hosts or at api_url's origin.
func (b *bot) isSlacks(address string) bool {
	at, err := url.Parse(address)
	if err != nil || at.Host == "" {
		return false
	}
	if api, err := url.Parse(b.settings.APIURL); err == nil && egress.Origin(api) == egress.Origin(at) {
		return true
	}
	host := "." + strings.ToLower(at.Host)
	return at.Scheme == "https" && (strings.HasSuffix(host, ".slack.com") || strings.HasSuffix(host, ".slack-gov.com"))
}

func (b *bot) Download(ctx context.Context, file channel.Attachment) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	address := file.ID
	if !strings.Contains(address, "/") {
		var found struct{ File remoteFile }
		if err := b.call(ctx, "files.info", url.Values{"file": {file.ID}}, &found); err != nil {
			return nil, sendError(harmless(err))
		}
		address, file.Type = cmp.Or(found.File.DownloadURL, found.File.URL), found.File.Mimetype
	}
	if !b.isSlacks(address) {
		return nil, refusal("it is not kept at Slack")
	}
	response, err := b.get(ctx, address)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	isPage := strings.HasPrefix(response.Header.Get("Content-Type"), "text/html")
	switch status := response.StatusCode; {
	case status == http.StatusTooManyRequests || status == http.StatusRequestTimeout || status >= http.StatusInternalServerError:
		return nil, sendError(harmless(statusError(response)))
	case status != http.StatusOK:
		return nil, refusal("Slack answered HTTP " + strconv.Itoa(status))
	case isPage && (!strings.HasPrefix(file.Type, "text/html") || response.Request.URL.String() != address):
		return nil, refusal("Slack sent its login page instead; the app needs the scope files:read")
	}
	data, err := media.Read(response.Body)
	if errors.Is(err, media.ErrTooLarge) {
		return nil, refusal("the file is too big")
	} else if err != nil {
		return nil, &channel.SendError{Verdict: channel.Retry, Reason: "Slack download: it was cut short: " + err.Error()}
	}
	return data, nil
}

// get follows the redirects that leave an origin, which the client hands back. Only Slack is shown the token.
func (b *bot) get(ctx context.Context, address string) (*http.Response, error) {
	token, err := b.readToken(ctx, b.botToken())
	if err != nil {
		return nil, sendError(err)
	}
	for range maxDownloadHops {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
		if err != nil {
			break
		}
		if b.isSlacks(address) {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		response, silence := channel.Do(b.link.HTTP, request)
		if silence != nil {
			return nil, &channel.SendError{Verdict: channel.Retry, Reason: "Slack download: " + channel.Scrub(silence.Reason, token)}
		}
		next, err := response.Location()
		if err != nil || response.StatusCode/100 != 3 || !egress.MayLead(request.URL, next) {
			return response, nil //nolint:nilerr // it is no redirect to follow
		}
		_ = response.Body.Close()
		address = next.String()
	}
	return nil, refusal("its redirects lead nowhere")
}

func refusal(reason string) error {
	return &channel.SendError{Verdict: channel.Refused, Reason: reason}
}

// Upload returns the file's id. Only the last of its three steps posts anything.
func (b *bot) Upload(ctx context.Context, to channel.Address, file media.File) (string, error) {
	if len(file.Data) == 0 {
		return "", refusal("Slack takes no empty file")
	}
	var slot struct {
		URL  string `json:"upload_url"`
		File string `json:"file_id"`
	}
	err := b.inChat(to.Chat, func() error {
		if err := b.checkOwn(ctx, to); err != nil {
			return err
		}
		chat, err := b.conversation(ctx, to.Chat)
		if err == nil {
			err = b.call(ctx, "files.getUploadURLExternal", url.Values{"filename": {file.Name}, "length": {strconv.Itoa(len(file.Data))}}, &slot)
		}
		if err != nil {
			return harmless(err)
		}
		if slot.URL == "" {
			return &callError{verdict: channel.Refused, text: "Slack files.getUploadURLExternal: the answer has no upload_url"}
		}
		timeout := callTimeout + time.Duration(len(file.Data)/slowestUpload)*time.Second
		if _, failure := b.post(ctx, slot.URL, http.Header{"Content-Type": {"application/octet-stream"}}, file.Data, timeout); failure != nil {
			failure.text = "Slack upload: " + failure.text
			return harmless(failure)
		}
		files, _ := json.Marshal([]map[string]string{{"id": slot.File, "title": file.Name}}) //nolint:errchkjson // only strings
		params := url.Values{"files": {string(files)}, "channel_id": {chat}}
		if to.Thread != "" {
			params.Set("thread_ts", to.Thread)
		}
		return b.call(ctx, "files.completeUploadExternal", params, nil)
	})
	return slot.File, err
}
