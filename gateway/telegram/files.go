package telegram

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/media"
)

const (
	downloadTimeout = 3 * time.Minute
	slowestUpload   = 100 << 10 // bytes a second

	// What sendPhoto takes.
	maxPhotoBytes = 10 << 20
	maxPhotoSides = 10_000 // width and height together
	maxPhotoRatio = 20
)

// remoteFile is what the Bot API's kinds of file have in common.
type remoteFile struct {
	ID     string `json:"file_id"`
	Name   string `json:"file_name"`
	Type   string `json:"mime_type"`
	Size   int64  `json:"file_size"`
	Width  int64  `json:"width"`
	Height int64  `json:"height"`
}

// attachment returns the message's file, if it has one. An animation also comes as a document.
func (c content) attachment() (channel.Attachment, bool) {
	for _, kind := range []struct {
		file *remoteFile
		name string
	}{
		{bestSize(c.Photo), "photo.jpg"}, {c.Document, "document"}, {c.Animation, "animation.mp4"}, {c.Audio, "audio"},
		{c.Video, "video.mp4"}, {c.VideoNote, "video.mp4"}, {c.Voice, "voice.ogg"},
	} {
		if f := kind.file; f != nil && f.ID != "" {
			return channel.Attachment{ID: f.ID, Name: cmp.Or(f.Name, kind.name), Type: f.Type, Size: f.Size, Voice: f == c.Voice}, true
		}
	}
	return channel.Attachment{}, false
}

// bestSize returns the largest of a photo's sizes that can be downloaded.
func bestSize(sizes []remoteFile) (best *remoteFile) {
	for i, size := range sizes {
		if best == nil || best.Size > media.MaxBytes || size.Size <= media.MaxBytes && size.Width*size.Height >= best.Width*best.Height {
			best = &sizes[i]
		}
	}
	return best
}

// Download asks for the file's path each time, since a path lasts only an hour.
func (b *bot) Download(ctx context.Context, file channel.Attachment) ([]byte, error) {
	var found struct {
		Path string `json:"file_path"`
	}
	if err := b.call(ctx, "getFile", callTimeout, map[string]string{"file_id": file.ID}, &found); err != nil {
		return nil, failureOf(err).sendError()
	}
	if found.Path == "" {
		return nil, &channel.SendError{Verdict: channel.Refused, Reason: "Telegram does not offer it for download"}
	}
	token, err := b.ownToken(ctx)
	if err != nil {
		return nil, failureOf(err).sendError()
	}
	data, failure := b.get(ctx, "/file/bot"+token+"/"+(&url.URL{Path: found.Path}).EscapedPath())
	if failure != nil {
		failure.Reason = "Telegram download: " + channel.Scrub(failure.Reason, token)
		return nil, failure
	}
	return data, nil
}

func (b *bot) get(ctx context.Context, path string) ([]byte, *channel.SendError) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(b.settings.APIURL, "/")+path, nil)
	if err != nil {
		return nil, &channel.SendError{Verdict: channel.Refused, Reason: "the file's path is not valid"}
	}
	response, silence := channel.Do(b.link.HTTP, request)
	if silence != nil {
		return nil, &channel.SendError{Verdict: channel.Retry, Reason: silence.Reason}
	}
	defer func() { _ = response.Body.Close() }()
	if status := response.StatusCode; status != http.StatusOK {
		failure := &channel.SendError{Verdict: channel.Refused, Reason: fmt.Sprintf("HTTP %d", status)}
		if status == http.StatusTooManyRequests {
			failure.Verdict, failure.Wait = channel.Retry, retryAfter(0, response.Header)
		} else if status >= http.StatusInternalServerError || status == http.StatusUnauthorized || status == http.StatusRequestTimeout {
			failure.Verdict = channel.Retry
		}
		return nil, failure
	}
	data, err := media.Read(response.Body)
	if errors.Is(err, media.ErrTooLarge) {
		return nil, &channel.SendError{Verdict: channel.Refused, Reason: "the file is too big"}
	} else if err != nil {
		return nil, &channel.SendError{Verdict: channel.Retry, Reason: "it was cut short: " + err.Error()}
	}
	return data, nil
}

func (b *bot) Upload(ctx context.Context, to channel.Address, file media.File) (string, error) {
	return b.send(ctx, to, &upload{file: file, asPhoto: fitsAsPhoto(file)})
}

// fitsAsPhoto leaves out GIF and WebP, which would lose their motion.
func fitsAsPhoto(file media.File) bool {
	width, height := file.Dimensions()
	return (file.Type == "image/png" || file.Type == "image/jpeg") && len(file.Data) <= maxPhotoBytes &&
		width > 0 && width+height <= maxPhotoSides && max(width, height) <= maxPhotoRatio*min(width, height)
}

// upload is a file on its way out.
type upload struct {
	file    media.File
	asPhoto bool
}

func (u *upload) mend(refusal *callError) bool {
	mended := u.asPhoto && (refusal.status == http.StatusBadRequest || refusal.status == http.StatusRequestEntityTooLarge)
	u.asPhoto = u.asPhoto && !mended
	return mended
}

func (u *upload) request(at placement) (request, error) {
	r, field := request{method: "sendDocument", timeout: callTimeout + time.Duration(len(u.file.Data)/slowestUpload)*time.Second}, "document"
	if u.asPhoto {
		r.method, field = "sendPhoto", "photo"
	}
	fields := [][2]string{{"chat_id", fmt.Sprint(at.Chat)}}
	if at.Thread != 0 {
		fields = append(fields, [2]string{"message_thread_id", decimal(at.Thread)})
	}
	if at.Reply != (replyParameters{}) {
		reply, err := json.Marshal(at.Reply)
		if err != nil {
			return r, err
		}
		fields = append(fields, [2]string{"reply_parameters", string(reply)})
	}
	var body bytes.Buffer
	body.Grow(len(u.file.Data) + 1<<10)
	form := multipart.NewWriter(&body)
	for _, f := range fields {
		if err := form.WriteField(f[0], f[1]); err != nil {
			return r, err
		}
	}
	content, err := form.CreateFormFile(field, u.file.Name)
	if err == nil {
		_, err = content.Write(u.file.Data)
	}
	if err == nil {
		err = form.Close()
	}
	r.contentType, r.body = form.FormDataContentType(), body.Bytes()
	return r, err
}
