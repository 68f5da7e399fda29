package install

import (
	"archive/zip"
	"encoding/base64"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/ulikunitz/xz"

	"bulkhead/internal/fake/github"
)

// tarBzip2 holds the script as tool. Go has no bzip2 writer.
const tarBzip2 = "QlpoOTFBWSZTWWfbSWkAAHzbgMoRaAD/gAAEemWeAAQIIAB1DSnqaNPUNAD0gNpBJUyGQGgAGgfcVPahA6ZCEQueMHSoESJ+7aIsjD67t1ILawA1WnLjYzzUPc+qNDkQm5+i0pKG6MIGtmjRniRIPxdyRThQkGfbSWk="

type entry = github.Entry

func zipOf(entries ...entry) string {
	var packed strings.Builder
	archive := zip.NewWriter(&packed)
	for _, e := range entries {
		header := &zip.FileHeader{Name: e.Name, Method: zip.Deflate}
		if header.SetMode(fs.FileMode(e.Mode)); e.Link != "" {
			header.SetMode(fs.ModeSymlink | 0o777)
		}
		member, _ := archive.CreateHeader(header)
		_, _ = io.WriteString(member, e.Content+e.Link)
	}
	_ = archive.Close()
	return packed.String()
}

func xzOf(content string) string {
	var packed strings.Builder
	writer, _ := xz.WriterConfig{DictCap: 4096}.NewWriter(&packed)
	_, _ = io.WriteString(writer, content)
	_ = writer.Close()
	return packed.String()
}

func TestAProgramIsFoundInEachKindOfDownload(t *testing.T) {
	r := newRig(t)
	tree := []entry{{Name: "v1/completions/tool", Content: "complete", Mode: 0o644}, {Name: "v1/bin/tool", Content: script, Mode: 0o4755}, {Name: "v1/man/tool", Content: "manual"}}
	bzipped, _ := base64.StdEncoding.DecodeString(tarBzip2)
	twins := github.Tar(entry{Name: "old/run", Content: "old"}, entry{Name: "./run", Content: script})
	for name, c := range map[string]struct{ content, more string }{
		"raw": {content: script}, "gz": {content: github.Gzip(script)}, "xz": {content: xzOf(script)}, "tar": {content: github.Tar(tree...)},
		"tar.gz": {content: github.Gzip(github.Tar(tree...))}, "tar.xz": {content: xzOf(github.Tar(tree...))}, "tar.bz2": {content: string(bzipped)},
		"zip": {content: zipOf(tree...)}, "zip from Windows": {content: zipOf(entry{Name: `v1\tool`, Content: script})},
		"by pattern": {github.Tar(tree...), `file: "*/bin/tool"`}, "at the top": {twins, "file: ./run"},
	} {
		t.Run(name, func(t *testing.T) { r.want(t, r.pinned(t, c.content, c.more)) })
	}
}

func TestABadDownloadInstallsNothingAndSaysWhy(t *testing.T) {
	r := newRig(t)
	r.limits.fileBytes, r.limits.unpackedBytes, r.limits.entries = 1<<20, 2<<20, 10
	tool, large := entry{Name: "tool", Content: script, Mode: 0o755}, strings.Repeat("0", 1<<20+1)
	greedy := []byte(xzOf(script))
	greedy[xz.HeaderLen+4] = 40 // a dictionary of 4 GiB
	var blocks strings.Builder
	writer, _ := xz.WriterConfig{DictCap: 4096, BlockSize: 4096}.NewWriter(&blocks)
	_, _ = io.WriteString(writer, large[:9000])
	_ = writer.Close()
	lateGreedy := []byte(blocks.String())
	lateGreedy[strings.LastIndex(blocks.String(), blocks.String()[xz.HeaderLen:xz.HeaderLen+12])+4] = 40 // in the last block
	for name, pack := range map[string]func(...entry) string{"tar": func(e ...entry) string { return github.Gzip(github.Tar(e...)) }, "zip": zipOf} {
		for _, c := range []struct {
			reason  string
			entries []entry
		}{
			{"leads outside", []entry{tool, {Name: "a/../../tool"}}},
			{"leads outside", []entry{{Name: "/bin/tool"}}},
			{"is a link", []entry{{Name: "tool", Link: "other"}, {Name: "other", Content: script}}},
			{"set file to one that it has: other", []entry{{Name: "other", Content: script}}},
			{"several files", []entry{tool, {Name: "b/tool", Content: script, Mode: 0o755}}},
			{"limit of 10 entries", slices.Repeat([]entry{{Name: "x"}}, 11)},
			{"limit of 1024 bytes", []entry{{Name: strings.Repeat("d/", 600) + "tool"}}},
			{"limit of 1 MiB", []entry{{Name: "tool", Content: large}}},
		} {
			t.Run(name+" "+c.reason, func(t *testing.T) { r.want(t, r.pinned(t, pack(c.entries...), ""), c.reason) })
		}
	}
	for _, c := range []struct{ reason, content string }{
		{"unpacks to more", github.Gzip(github.Tar(entry{Name: "a", Content: large}, entry{Name: "b", Content: large}, tool))},
		{"cannot be read", github.Gzip(script)[:20]}, {"cannot be read", github.Tar(tool)[:520]}, {"cannot be read", zipOf(tool)[:40]},
		{"MiB of memory", string(greedy)}, {"MiB of memory", xzOf(large[:9000]) + "\x00\x00\x00\x00" + xzOf(script) + string(greedy)}, {"MiB of memory", string(lateGreedy)},
		{"zstd", "\x28\xb5\x2f\xfd..."}, {"web page", "\n<!DOCTYPE html>"}, {"empty", ""},
	} {
		t.Run(c.reason, func(t *testing.T) { r.want(t, r.pinned(t, c.content, ""), c.reason) })
	}
}
