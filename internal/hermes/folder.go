package hermes

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"bulkhead/internal/textfile"
	"bulkhead/secrets"
)

const maxFileBytes = 16 << 20

// folder is a part of a home, with what there is to say about it.
type folder struct {
	home   *Home
	dir    string
	notes  []string
	hidden *secrets.Scrubber // nil until it has a secret
	byName map[string]*secrets.Scrubber
}

func (f *folder) at(name string) string { return path.Join(f.dir, name) }

func (f *folder) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(f.notes, text) {
		f.notes = append(f.notes, text)
	}
}

// Notes says what was changed or left out on the way.
func (f *folder) Notes() []string { return f.scrubAll(f.notes) }

func (f *folder) scrub(text string) string {
	if f.hidden == nil {
		return text
	}
	return f.hidden.Scrub(text)
}

// hide has a secret's value blanked out from now on.
func (f *folder) hide(name, value string) {
	if f.hidden == nil {
		f.hidden, f.byName = new(secrets.Scrubber), map[string]*secrets.Scrubber{}
	}
	if f.byName[name] == nil {
		f.byName[name] = new(secrets.Scrubber)
	}
	f.hidden.Add(secrets.NewValue(value))
	f.byName[name].Add(secrets.NewValue(value))
}

// blank is scrub for a text that is stored. It notes each secret that changes it.
func (f *folder) blank(where, text string) string {
	clean := f.scrub(text)
	if clean != text {
		for _, name := range slices.Sorted(maps.Keys(f.byName)) {
			if f.byName[name].Scrub(text) != text {
				f.note("the value of the secret %s is blanked out in %s", name, where)
			}
		}
	}
	return clean
}

// noteBlanks is for texts that the server scrubs.
func (f *folder) noteBlanks(where string, texts ...string) {
	for _, text := range texts {
		f.blank(where, text)
	}
}

func (f *folder) scrubAll(texts []string) []string {
	clean := make([]string, len(texts))
	for i, text := range texts {
		clean[i] = f.scrub(text)
	}
	return clean
}

func causeOf(err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return cause.Err
	}
	return err
}

func fileError(name string, err error) error {
	if err = causeOf(err); strings.Contains(err.Error(), "escapes from parent") {
		return fmt.Errorf("%s: it is behind a link that is absolute or leads out of the home, which is not followed; put a copy in its place", name)
	}
	return fmt.Errorf("%s: %w", name, err)
}

// open returns nil for a file that is not there.
func (f *folder) open(name string) (*os.File, error) {
	file, err := f.home.files.OpenFile(f.at(name), os.O_RDONLY|syscall.O_NONBLOCK, 0) // a pipe would never open
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fileError(f.at(name), err)
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(fmt.Errorf("%s: it is not a plain file", f.at(name)), file.Close())
	}
	return file, nil
}

func (f *folder) bytes(name string) ([]byte, error) {
	file, err := f.open(name)
	if file == nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err == nil && len(data) > maxFileBytes {
		err = fmt.Errorf("it is over the limit of %d MiB", maxFileBytes>>20)
	}
	if err != nil {
		return nil, fileError(f.at(name), err)
	}
	return data, nil
}

// text is empty for a file that is not there.
func (f *folder) text(name string) (string, error) {
	data, err := f.bytes(name)
	if err != nil {
		return "", err
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return "", fmt.Errorf("%s %w", f.at(name), err)
	}
	return text, nil
}

func (f *folder) list(name string) []fs.DirEntry {
	info, err := f.home.files.Stat(f.at(name))
	var entries []fs.DirEntry
	if err == nil && info.IsDir() {
		entries, err = fs.ReadDir(f.home.files.FS(), f.at(name))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		f.leaveOut(fileError(f.at(name), err))
	}
	return entries
}

func (f *folder) leaveOut(err error) {
	if err != nil {
		f.note("left out: %v", err)
		f.home.Unread = append(f.home.Unread, f.scrub(err.Error()))
	}
}

// json is nil for a file that is not there or, with a note, cannot be read.
func (f *folder) json(name string) any {
	text, err := f.text(name)
	if f.leaveOut(err); strings.TrimSpace(text) == "" {
		return nil
	}
	value, err := parseJSON(text)
	if err != nil {
		f.leaveOut(fmt.Errorf("%s %w", f.at(name), err))
	}
	return value
}
