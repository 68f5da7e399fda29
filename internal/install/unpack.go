package install

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/ulikunitz/xz"

	"bulkhead/internal/fault"
	"bulkhead/profiles"
)

const headBytes = 512

// unpacker takes the program out of a download, which it knows by its content.
type unpacker struct {
	limits limits
	entry  profiles.Install
	save   func(program io.Reader) error // replaces what an earlier call saved
}

// unpack returns false, and saves nothing, if the download is not packed.
func (u unpacker) unpack(ctx context.Context, path string) (packed bool, err error) {
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	raw := bufio.NewReader(file)
	var content io.Reader = raw
	switch head := headOf(raw); {
	case isTar(head):
	case bytes.HasPrefix(head, []byte("PK\x03\x04")), bytes.HasPrefix(head, []byte("PK\x05\x06")):
		return true, u.fromZip(ctx, file)
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		content, err = gzip.NewReader(raw)
	case bytes.HasPrefix(head, []byte("BZh")):
		content = bzip2.NewReader(raw)
	case bytes.HasPrefix(head, []byte("\xfd7zXZ\x00")):
		if largestDictionary(io.NewSectionReader(file, 0, u.limits.fileBytes)) > maxDictionaryBytes {
			return true, problem("unpacking it needs more than the limit of %d MiB of memory", maxDictionaryBytes>>20)
		}
		content, err = xz.NewReader(raw)
	default:
		return false, nil
	}
	if err != nil {
		return true, damaged(err)
	}
	inner := bufio.NewReader(u.bounded(ctx, content))
	if isTar(headOf(inner)) {
		return true, u.fromTar(inner)
	}
	return true, u.save(inner)
}

func headOf(r *bufio.Reader) []byte {
	head, _ := r.Peek(headBytes) // a short file has a short head, and the next read meets any error again
	return head
}

func isTar(head []byte) bool { return len(head) == headBytes && string(head[257:262]) == "ustar" }

type readerFunc func([]byte) (int, error)

func (r readerFunc) Read(buffer []byte) (int, error) { return r(buffer) }

// bounded ends with ctx and at the limit of unpacked bytes. Its errors are problems, and they last.
func (u unpacker) bounded(ctx context.Context, content io.Reader) io.Reader {
	var total int64
	var last error
	return readerFunc(func(buffer []byte) (n int, _ error) {
		if last != nil {
			return 0, last
		}
		n, last = content.Read(buffer)
		switch total += int64(n); {
		case ctx.Err() != nil:
			last = context.Cause(ctx)
		case total > u.limits.unpackedBytes:
			n, last = 0, problem("it unpacks to more than the limit of %d MiB", u.limits.unpackedBytes>>20)
		case last != nil && !errors.Is(last, io.EOF):
			last = damaged(last)
		}
		return n, last
	})
}

func damaged(err error) error {
	if fault.As(err) != nil {
		return err
	}
	return problem("the archive cannot be read: %v", err)
}

// checkProgram refuses what is known to be something else, which would only fail later and less clearly.
func checkProgram(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	head := string(headOf(bufio.NewReader(file)))
	if head == "" {
		return problem("the program is an empty file")
	}
	if page := strings.ToLower(strings.TrimSpace(head)); strings.HasPrefix(page, "<!doctype html") || strings.HasPrefix(page, "<html") {
		return problem("the download is a web page; give the address of the file itself")
	}
	for magic, kind := range map[string]string{
		"\x28\xb5\x2f\xfd": "packed with zstd", "7z\xbc\xaf": "a 7z archive", "!<arch>\n": "a Debian package", "\xed\xab\xee\xdb": "an RPM package",
		"MZ\x90": "a program for Windows", "PK\x03\x04": "an archive inside an archive", "\x1f\x8b": "an archive inside an archive",
	} {
		if strings.HasPrefix(head, magic) {
			return problem("the download is %s; choose a plain program, or one packed with tar, gzip, xz, bzip2 or zip", kind)
		}
	}
	return nil
}
