// Package backup moves data in and out of an installation: whole backups, and single profiles.
//
// Both are one kind of file, a tar archive under gzip:
//
//	manifest.json             first
//	tables/NAME/N.jsonl       the columns' names, and then a row on each line
//	workspaces/PROFILE_ID/... each folder before what it holds
//	summary.json              last, with the counts and a checksum of all that came before
package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"time"

	"bulkhead/internal/fault"
)

const (
	formatName    = "bulkhead"
	formatVersion = 1

	manifestEntry    = "manifest.json"
	summaryEntry     = "summary.json"
	tablesFolder     = "tables"
	workspacesFolder = "workspaces"

	maxNoteBytes = 1 << 20 // of the manifest and of the summary
)

// Manifest says what an archive is.
type Manifest struct {
	Format    string    `json:"format"`
	Version   int       `json:"format_version"`
	Schema    int64     `json:"schema_version"`
	CreatedAt time.Time `json:"created_at"`
	Profile   string    `json:"profile,omitempty"` // empty for a whole backup
	Salt      string    `json:"salt,omitempty"`    // set if the secrets are under a passphrase
}

// Summary says what an archive holds.
type Summary struct {
	Rows     map[string]int64 `json:"rows"`
	Files    int64            `json:"files"`
	Warnings []string         `json:"warnings,omitempty"`
	SHA256   string           `json:"sha256"`
}

func damaged(cause any) error {
	return fault.New(fault.Invalid, "damaged_backup", "the file is damaged or cut short (%v); copy it again, or use another backup", cause)
}

func addHeader(sum hash.Hash, h *tar.Header) {
	fmt.Fprintf(sum, "%c %q %q %o %d\n", h.Typeflag, h.Name, h.Linkname, h.Mode, h.Size)
}

type writer struct {
	gzip    *gzip.Writer
	tar     *tar.Writer
	sum     hash.Hash
	at      time.Time
	summary Summary
}

func newWriter(out io.Writer, manifest Manifest) (*writer, error) {
	zipped, _ := gzip.NewWriterLevel(out, gzip.BestSpeed) // the level is valid
	w := &writer{gzip: zipped, tar: tar.NewWriter(zipped), sum: sha256.New(), at: time.Now().UTC().Truncate(time.Second), summary: Summary{Rows: map[string]int64{}}}
	manifest.Format, manifest.Version, manifest.CreatedAt = formatName, formatVersion, w.at
	return w, w.addJSON(manifestEntry, manifest)
}

func (w *writer) add(h *tar.Header, content io.Reader) error {
	addHeader(w.sum, h)
	if err := w.tar.WriteHeader(h); err != nil || h.Size == 0 {
		return err
	}
	_, err := io.CopyN(io.MultiWriter(w.tar, w.sum), content, h.Size)
	return err
}

func (w *writer) addBytes(name string, data []byte) error {
	return w.add(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o600, Size: int64(len(data)), ModTime: w.at}, bytes.NewReader(data))
}

func (w *writer) addJSON(name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return w.addBytes(name, data)
}

func (w *writer) finish() error {
	w.summary.SHA256 = hex.EncodeToString(w.sum.Sum(nil))
	if err := w.addJSON(summaryEntry, w.summary); err != nil {
		return err
	}
	return errors.Join(w.tar.Close(), w.gzip.Close())
}

// reader yields an archive's entries. Reading it reads the current one.
type reader struct {
	manifest Manifest
	gzip     *gzip.Reader
	tar      *tar.Reader
	sum      hash.Hash
}

func newReader(in io.Reader) (r *reader, err error) {
	foreign := fault.New(fault.Invalid, "not_a_backup", "the file is not a Bulkhead backup or export, or its start is damaged; give one just as `bulkhead backup` or `bulkhead export` wrote it")
	r = &reader{sum: sha256.New()}
	if r.gzip, err = gzip.NewReader(in); err != nil {
		return nil, foreign
	}
	r.tar = tar.NewReader(r.gzip)
	h, err := r.tar.Next()
	if err != nil || h.Name != manifestEntry {
		return nil, foreign
	}
	addHeader(r.sum, h)
	if r.decode(&r.manifest) != nil || r.manifest.Format != formatName || r.manifest.Schema < 1 {
		return nil, foreign
	}
	if r.manifest.Version != formatVersion {
		return nil, newer("format", int64(r.manifest.Version), formatVersion)
	}
	return r, nil
}

func newer(what string, found, known int64) error {
	return fault.New(fault.Invalid, "newer_backup", "the data has %s version %d and this Bulkhead knows only %d; use the newer Bulkhead that wrote it", what, found, known)
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.tar.Read(p)
	r.sum.Write(p[:n])
	if err != nil && !errors.Is(err, io.EOF) {
		err = damaged(err)
	}
	return n, err
}

func (r *reader) decode(into any) error {
	data, err := io.ReadAll(io.LimitReader(r, maxNoteBytes))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return damaged(err)
	}
	return nil
}

// each visits the entries, and succeeds only if the archive is whole.
func (r *reader) each(visit func(h *tar.Header) error) (summary Summary, err error) {
	for {
		h, err := r.tar.Next()
		if err != nil {
			return summary, damaged(err)
		}
		if h.Name == summaryEntry {
			break
		}
		addHeader(r.sum, h)
		if err := visit(h); err != nil {
			return summary, err
		}
		if _, err := io.Copy(io.Discard, r); err != nil {
			return summary, err
		}
	}
	sum := hex.EncodeToString(r.sum.Sum(nil))
	if err := r.decode(&summary); err != nil {
		return summary, err
	}
	if summary.SHA256 != sum {
		return summary, damaged("its checksum is wrong")
	}
	// gzip checks its own sum, which covers the summary too, at the very end.
	if _, err := io.CopyN(io.Discard, r.gzip, maxNoteBytes); err == nil {
		return summary, damaged("more follows its end")
	} else if !errors.Is(err, io.EOF) {
		return summary, damaged(err)
	}
	return summary, nil
}

// Check reads an archive to its end, and says what it holds if it is whole.
func Check(in io.Reader) (Manifest, Summary, error) {
	r, err := newReader(in)
	if err != nil {
		return Manifest{}, Summary{}, err
	}
	summary, err := r.each(func(*tar.Header) error { return nil })
	return r.manifest, summary, err
}

// Recognizes reports whether a file starts as an archive does.
func Recognizes(in io.Reader) bool {
	_, err := newReader(in)
	return err == nil
}
