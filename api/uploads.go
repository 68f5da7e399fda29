package api

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"bulkhead/gateway"
	"bulkhead/internal/fault"
	"bulkhead/internal/media"
)

// maxMessageBytes bounds a message's body and a WebSocket frame: the files in base64, and the text.
const maxMessageBytes = 32 << 20

// newFile is a file as clients send it. It takes the names that other APIs have made familiar.
type newFile struct {
	Name      string  `json:"name,omitempty"`
	MediaType string  `json:"media_type,omitempty" doc:"Used only if neither the content nor the name tells the type"`
	Data      *string `json:"data,omitempty" doc:"Base64, or a data: URL"`
	Text      *string `json:"text,omitempty" doc:"Instead of data: the content of a text file"`

	Filename      string  `json:"filename,omitempty" doc:"The same as name"`
	MimeType      string  `json:"mime_type,omitempty" doc:"The same as media_type"`
	ContentType   string  `json:"content_type,omitempty" doc:"The same as media_type"`
	ContentBase64 *string `json:"content_base64,omitempty" doc:"The same as data"`
	URL           *string `json:"url,omitempty" doc:"Instead of data: a data: URL. No other address is fetched"`
	Content       *string `json:"content,omitempty" doc:"The same as text; or as data if it is a data: URL, if encoding says so, or if the media type is not one of text"`
	Encoding      string  `json:"encoding,omitempty" doc:"Of content: base64 or utf-8"`
}

func uploadsOf(files []newFile) (uploads []gateway.Upload, err error) {
	uploads = make([]gateway.Upload, len(files))
	for i, file := range files {
		if uploads[i], err = file.upload(); err != nil {
			return nil, fault.New(fault.Invalid, "invalid_file", "files[%d]: %v", i, err)
		}
	}
	return uploads, nil
}

func (f newFile) upload() (upload gateway.Upload, err error) {
	upload = gateway.Upload{Name: cmp.Or(f.Name, f.Filename), Type: cmp.Or(f.MediaType, f.MimeType, f.ContentType)}
	var given []string
	for _, field := range []*string{f.Data, f.ContentBase64, f.URL, f.Content, f.Text} {
		if field != nil {
			given = append(given, *field)
		}
	}
	if len(given) != 1 {
		return upload, errors.New("give its content once: `data` in base64, or `text` for a text file")
	}
	value, encoding := given[0], strings.ToLower(f.Encoding)
	header, payload, isURL := cutDataURL(value)
	switch {
	case encoding != "" && encoding != "base64" && encoding != "utf-8" && encoding != "utf8":
		err = errors.New("`encoding` is base64 or utf-8")
	case f.Text != nil || strings.HasPrefix(encoding, "utf"):
		upload.Data = []byte(value)
	case isURL:
		declared, encoded := strings.CutSuffix(header, ";base64")
		upload.Type = cmp.Or(upload.Type, declared)
		if payload, err = url.PathUnescape(payload); err != nil {
			err = errors.New("the data: URL has a % that begins no escape")
		} else if upload.Data = []byte(payload); encoded {
			upload.Data, err = decodeBase64(payload)
		}
	case f.URL != nil:
		err = errors.New("`url` takes only a data: URL; send the content itself as `data`, in base64")
	case f.Content != nil && encoding == "" && (upload.Type == "" || media.IsText(upload.Type)):
		upload.Data = []byte(value)
	default:
		upload.Data, err = decodeBase64(value)
	}
	return upload, err
}

// cutDataURL does not take a text that merely begins with "data:", as YAML and event streams do, for a URL.
func cutDataURL(value string) (header, payload string, found bool) {
	rest, prefixed := strings.CutPrefix(value, "data:")
	header, payload, found = strings.Cut(rest, ",")
	kind, _, _ := strings.Cut(header, ";")
	return header, payload, prefixed && found && (kind == "" || strings.Contains(kind, "/")) && !strings.ContainsAny(kind, " \"\r\n")
}

// decodeBase64 takes either alphabet, with or without padding and line breaks.
func decodeBase64(text string) ([]byte, error) {
	encoding := base64.RawStdEncoding
	if strings.ContainsAny(text, "-_") {
		encoding = base64.RawURLEncoding
	}
	data, err := encoding.DecodeString(strings.TrimRight(strings.TrimSpace(text), "=\r\n"))
	if at, corrupt := errors.AsType[base64.CorruptInputError](err); corrupt {
		return nil, fmt.Errorf("the content is not base64 (at byte %d); encode it, or send a text file as `text`", int64(at))
	}
	return data, err
}
