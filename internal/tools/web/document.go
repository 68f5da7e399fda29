package web

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"bulkhead/internal/excerpt"
	"bulkhead/internal/lazy"
	"bulkhead/internal/media"
)

// document is a body, with the address that it came from after redirects.
type document struct {
	url    *url.URL
	header http.Header
	data   []byte
	cut    bool // data is only the start of a text
}

type contentKind int

const (
	binary contentKind = iota
	plain
	hypertext
)

const sniffBytes = 8 << 10

var xmlEncoding = lazy.Regexp(`^<\?xml[^>]{0,100}encoding=["']([\w-]+)`)

// kind gives the content a say, since servers often mislabel what they send.
func (d *document) kind() contentKind {
	declared, _, _ := strings.Cut(strings.ToLower(d.header.Get("Content-Type")), ";")
	declared = strings.TrimSpace(declared)
	sniffed, _, _ := strings.Cut(http.DetectContentType(d.data), ";")
	if !media.IsText(declared) && !media.IsText(sniffed) || sniffed == "application/pdf" {
		return binary
	}
	if bytes.IndexByte(d.data[:min(len(d.data), sniffBytes)], 0) >= 0 {
		if _, name := d.encoding(); !strings.HasPrefix(name, "utf-16") {
			return binary
		}
	}
	if declared == "text/html" || declared == "application/xhtml+xml" || sniffed == "text/html" && !media.IsText(declared) {
		return hypertext
	}
	return plain
}

// fill reads a body to at most one byte past its limit, and a text only as far as it will be used.
func (d *document) fill(body io.Reader) (err error) {
	if d.data, err = io.ReadAll(io.LimitReader(body, maxTextBytes+1)); err != nil || len(d.data) <= maxTextBytes {
		return err
	}
	if d.kind() == binary {
		d.data, err = io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(d.data), body), maxBodyBytes+1))
		return err
	}
	// With half a character at its end, the text would no longer pass for UTF-8.
	end := maxTextBytes
	for end > maxTextBytes-utf8.UTFMax && !utf8.RuneStart(d.data[end]) {
		end--
	}
	d.data, d.cut = d.data[:end], true
	return nil
}

// read returns what the model is shown of a document, unless that is binary.
func (f *Fetch) read(ctx context.Context, doc *document, wholePage bool) (string, contentKind, error) {
	if doc.kind() == binary {
		return "", binary, nil
	}
	slots := f.largeReads
	if len(doc.data) <= smallTextBytes {
		slots = f.smallReads
	}
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-ctx.Done():
		return "", binary, context.Cause(ctx)
	}
	text, kind := doc.decode()
	if kind == hypertext {
		text = readPage(ctx, text, doc.url, wholePage)
	}
	if doc.cut {
		text = fmt.Sprintf("[Only the first %d MiB of this address were read.]\n%s", maxTextBytes>>20, text)
	}
	return text, kind, context.Cause(ctx)
}

// decode returns a text as UTF-8.
func (d *document) decode() (string, contentKind) {
	kind := d.kind()
	if kind == binary {
		return "", binary
	}
	decoder, _ := d.encoding()
	decoded, err := decoder.NewDecoder().Bytes(d.data)
	if err != nil {
		return "", binary
	}
	return strings.ToValidUTF8(strings.TrimPrefix(string(decoded), "\ufeff"), "\ufffd"), kind
}

func (d *document) encoding() (encoding.Encoding, string) {
	found, name, certain := charset.DetermineEncoding(d.data, d.header.Get("Content-Type"))
	if certain {
		return found, name
	}
	// The guess has seen only the first kilobyte. ISO-2022-JP passes for ASCII.
	if name != "iso-2022-jp" && utf8.Valid(d.data) {
		return unicode.UTF8, "utf-8"
	}
	if label := xmlEncoding.FindSubmatch(d.data); label != nil {
		if labelled, name := charset.Lookup(string(label[1])); labelled != nil {
			return labelled, name
		}
	}
	return found, name
}

// explanation is what the body of an error says, to follow its status.
func (d *document) explanation(ctx context.Context) string {
	text, kind := d.decode()
	if kind == hypertext {
		text = render(ctx, simplify(ctx, text).markup, d.url)
	}
	if text = oneLine(text, 500); text == "" {
		return ""
	}
	return ": " + text
}

func oneLine(text string, maxBytes int) string {
	text = strings.Join(strings.Fields(text), " ")
	if len(text) > maxBytes {
		return text[:excerpt.Boundary(text, maxBytes)] + "…"
	}
	return text
}
