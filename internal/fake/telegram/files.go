package telegram

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // the formats of sendPhoto
	_ "image/jpeg"
	_ "image/png"
	"io"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Download is the Method of a Call that fetches a file's content. A fault that drops or hangs it does so halfway.
const Download = "download"

const (
	maxDownloadBytes = 20 << 20
	maxUploadBytes   = 50 << 20
	maxPhotoBytes    = 10 << 20
	maxPhotoSides    = 10_000
	maxPhotoRatio    = 20
	maxCaption       = 1024
)

// File is what a person attaches or a bot uploads.
type File struct {
	Kind string // the message's field, such as photo or voice; empty means document
	Name string
	Type string // as its sender declares it
	Data []byte
}

// With returns the message with a file.
func (m Message) With(file File) Message {
	m.File = &file
	return m
}

func (file File) String() string { return fmt.Sprintf("%s (%d bytes)", file.Name, len(file.Data)) }

func (b *Bot) keep(file File) Object {
	b.files = append(b.files, file)
	id := len(b.files)
	return Object{"file_id": fmt.Sprintf("file-%d-%d", b.ID, id), "file_unique_id": fmt.Sprint("unique", id), "file_size": len(file.Data)}
}

// attach gives a photo a thumbnail as well, as Telegram does.
func (b *Bot) attach(body Object, file File) {
	kept := b.keep(file)
	if file.Name != "" {
		kept["file_name"] = file.Name
	}
	if file.Type != "" {
		kept["mime_type"] = file.Type
	}
	body[cmp.Or(file.Kind, "document")] = kept
	if file.Kind == "photo" {
		small := b.keep(File{Data: []byte("a thumbnail")})
		small["width"], small["height"], kept["width"], kept["height"] = 90, 60, 1280, 853
		body["photo"] = []Object{small, kept}
	}
}

func (b *Bot) numbered(text, prefix string) (int, bool) {
	digits, prefixed := strings.CutPrefix(text, prefix)
	n, err := strconv.Atoi(digits)
	return n, prefixed && err == nil && 1 <= n && n <= len(b.files)
}

const pathPrefix = "documents/file_"

func (b *Bot) getFile(call Call) (Object, *Fault) {
	n, known := b.numbered(call.Params["file_id"], fmt.Sprintf("file-%d-", b.ID))
	switch {
	case !known:
		return nil, badRequest("invalid file_id")
	case len(b.files[n-1].Data) > maxDownloadBytes:
		return nil, badRequest("file is too big")
	}
	return Object{"file_id": call.Params["file_id"], "file_unique_id": fmt.Sprint("unique", n), "file_size": len(b.files[n-1].Data), "file_path": fmt.Sprint(pathPrefix, n)}, nil
}

func (b *Bot) download(call Call) (File, *Fault) {
	n, known := b.numbered(call.Params["file_path"], pathPrefix)
	if !known {
		return File{}, Refusal(http.StatusNotFound, "Not Found")
	}
	return b.files[n-1], nil
}

func (file File) write(w http.ResponseWriter, half bool) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.Itoa(len(file.Data)))
	if half {
		file.Data = file.Data[:len(file.Data)/2]
	}
	_, _ = w.Write(file.Data) // the client may have gone
	_ = http.NewResponseController(w).Flush()
}

func (b *Bot) sendFile(call Call, kind string) (Object, *Fault) {
	file, uploaded := call.Files[kind]
	if !uploaded {
		return nil, badRequest("there is no " + kind + " in the request")
	}
	c, refusal := b.chatOf(call)
	switch {
	case refusal != nil:
	case len(file.Data) == 0:
		refusal = badRequest("file must be non-empty")
	case len(file.Data) > maxUploadBytes:
		refusal = Refusal(http.StatusRequestEntityTooLarge, "Request Entity Too Large")
	case utf8.RuneCountInString(call.Params["caption"]) > maxCaption:
		refusal = badRequest("message caption is too long")
	case kind == "photo":
		refusal = checkPhoto(file.Data)
	}
	if refusal != nil {
		return nil, refusal
	}
	file.Kind = kind
	fields := Object{}
	b.attach(fields, file)
	return b.post(c, call, Sent{Chat: c.id, Text: call.Params["caption"], File: &file, Token: call.Token, At: call.At}, fields)
}

func checkPhoto(data []byte) *Fault {
	if len(data) > maxPhotoBytes {
		return badRequest("file is too big for a photo")
	}
	picture, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return badRequest("IMAGE_PROCESS_FAILED")
	}
	if size := picture.Bounds().Size(); size.X+size.Y > maxPhotoSides || max(size.X, size.Y) > maxPhotoRatio*min(size.X, size.Y) {
		return badRequest("PHOTO_INVALID_DIMENSIONS")
	}
	return nil
}

// readMultipart adds a form's values to params, and returns its files.
func readMultipart(r *http.Request, params map[string]string) (map[string]File, error) {
	form, err := r.MultipartReader()
	if errors.Is(err, http.ErrNotMultipart) {
		return nil, nil
	}
	files := map[string]File{}
	for err == nil {
		part, next := form.NextPart()
		if next == io.EOF { // a wrapped EOF is a form that was cut short
			return files, nil
		} else if next != nil {
			return nil, next
		}
		var data []byte
		if data, err = io.ReadAll(part); part.FileName() == "" {
			params[part.FormName()] = string(data)
		} else {
			files[part.FormName()] = File{Name: part.FileName(), Data: data}
		}
	}
	return nil, err
}
