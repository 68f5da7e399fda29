package skills

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"bulkhead/internal/excerpt"
)

// MainFile is the file that every skill has.
const MainFile = "SKILL.md"

const (
	maxSkills     = 1000 // of a profile's own, archived ones aside
	maxFiles      = 500
	maxFileBytes  = 4 << 20
	maxSkillBytes = 8 << 20
	maxPathBytes  = 255
)

// File is one file of a skill.
type File struct {
	Data []byte
	Mode fs.FileMode // its permission bits
}

// Files are a skill's files, by their paths in its folder.
type Files map[string]File

// usualMode is for a file that is given without one.
func usualMode(data []byte) fs.FileMode {
	if bytes.HasPrefix(data, []byte("#!")) {
		return 0o755
	}
	return 0o644
}

// entry is a file as a version records it.
type entry struct {
	Digest string      `json:"digest"`
	Size   int         `json:"size"`
	Mode   fs.FileMode `json:"mode"`
}

// manifest is a version's files, by path.
type manifest map[string]entry

func (m manifest) paths() []string { return slices.Sorted(maps.Keys(m)) }

func (m manifest) size() (total int) {
	for _, e := range m {
		total += e.Size
	}
	return total
}

func digestOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// draft is a version in the making.
type draft struct {
	manifest    manifest
	blobs       map[string][]byte // by digest: the contents that may not be stored yet
	description string
	warnings    []string
}

// newDraft checks a whole skill.
func newDraft(name string, files Files) (*draft, error) {
	d := &draft{manifest: manifest{}}
	if err := checkName(name); err != nil {
		return nil, err
	}
	if err := checkCount(len(files)); err != nil {
		return nil, err
	}
	for _, file := range slices.Sorted(maps.Keys(files)) {
		if err := d.set(name, file, files[file]); err != nil {
			return nil, err
		}
	}
	return d, d.manifest.check()
}

// set adds or replaces one file of the named skill.
func (d *draft) set(name, at string, file File) error {
	if err := checkPath(at); err != nil {
		return err
	}
	if err := checkSize(at, int64(len(file.Data))); err != nil {
		return err
	}
	if file.Mode&^fs.ModePerm != 0 || file.Mode&0o400 == 0 {
		return invalid("%s has the mode %04o; want one that its owner can read, from 0400 to 0777", at, uint32(file.Mode))
	}
	if at == MainFile {
		header, err := parseHeader(file.Data)
		if err != nil {
			return err
		}
		warnings, err := header.checkAs(name)
		if err != nil {
			return err
		}
		d.description, d.warnings = excerpt.Chars(header.description, maxDescription), append(d.warnings, warnings...)
	}
	if first, _, _ := bytes.Cut(file.Data, []byte("\n")); bytes.HasPrefix(first, []byte("#!")) && bytes.HasSuffix(first, []byte("\r")) {
		d.warnings = append(d.warnings, at+" has Windows line endings, with which a script does not start; save it with LF")
	}
	if d.blobs == nil {
		d.blobs = map[string][]byte{}
	}
	e := entry{Digest: digestOf(file.Data), Size: len(file.Data), Mode: file.Mode}
	d.manifest[at], d.blobs[e.Digest] = e, file.Data
	return nil
}

// content reads one of the draft's files, which may not be stored yet.
func (d *draft) content(r reader, e entry) ([]byte, error) {
	if data, found := d.blobs[e.Digest]; found {
		return data, nil
	}
	return r.blob(e)
}

func checkPath(at string) error {
	switch {
	case len(at) > maxPathBytes:
		return invalid("the path %.40q... is over the limit of %d bytes; shorten it", at, maxPathBytes)
	case strings.Contains(at, `\`):
		return invalid("the path %q has a backslash; put / between folders", at)
	case !utf8.ValidString(at) || strings.ContainsFunc(at, unicode.IsControl):
		return invalid("the path %q has a control character or is not UTF-8; rename the file", at)
	case at == "." || !fs.ValidPath(at):
		return invalid("the path %q must be relative to the skill's folder and stay inside it, without . or .. or empty parts, such as scripts/run.sh", at)
	}
	return nil
}

func checkSize(at string, size int64) error {
	if size > maxFileBytes {
		return tooLarge("%s is over the limit of %d MiB for one file; shrink it, or keep it outside the skill", at, maxFileBytes>>20)
	}
	return nil
}

func checkCount(files int) error {
	if files > maxFiles {
		return tooLarge("the skill is over the limit of %d files; remove some, or split it", maxFiles)
	}
	return nil
}

func checkTotal(size int) error {
	if size > maxSkillBytes {
		return tooLarge("the skill's files are over the limit of %d MiB in all; remove some, or split it", maxSkillBytes>>20)
	}
	return nil
}

// check holds the rules between files. Paths must differ even where a file system ignores case, as on macOS.
func (m manifest) check() error {
	if err := checkCount(len(m)); err != nil {
		return err
	}
	if err := checkTotal(m.size()); err != nil {
		return err
	}
	fold := func(at string) string { return strings.ToLower(norm.NFC.String(at)) }
	paths, taken := m.paths(), map[string]string{}
	for _, at := range paths {
		if other, clash := taken[fold(at)]; clash {
			return invalid("%s and %s would be one file on some systems; rename one", other, at)
		}
		taken[fold(at)] = at
	}
	for _, at := range paths {
		for dir := path.Dir(fold(at)); dir != "."; dir = path.Dir(dir) {
			if other, clash := taken[dir]; clash {
				return invalid("%s is a file, so it cannot also be a folder of %s; rename one", other, at)
			}
		}
	}
	if _, found := m[MainFile]; !found {
		if other, found := taken[fold(MainFile)]; found {
			return invalid("the skill has %s and no %s; rename it", other, MainFile)
		}
		return invalid("the skill has no %s; add one that starts with %s", MainFile, headerExample)
	}
	return nil
}
