package install

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"bulkhead/internal/fault"
	"bulkhead/profiles"
)

func FuzzAnArchiveGivesAProgramOrAReason(f *testing.F) {
	var archive bytes.Buffer
	packer := tar.NewWriter(&archive)
	_ = packer.WriteHeader(&tar.Header{Name: "bin/tool", Mode: 0o755, Size: 2})
	_, _ = packer.Write([]byte("#!"))
	_ = packer.Close()
	for _, seed := range []string{archive.String(), xzOf(archive.String()), zipOf(), "\x1f\x8b\x08", "BZh9", "#!/bin/sh"} {
		f.Add([]byte(seed))
	}
	const limit = 1 << 20
	download := filepath.Join(f.TempDir(), "download")
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(download, data, 0o600); err != nil {
			t.Fatal(err)
		}
		saved := false
		u := unpacker{limits: limits{unpackedBytes: limit, entries: 100}, entry: profiles.Install{Name: "tool"}, save: func(program io.Reader) error {
			saved = true
			// A sparse entry has no bytes to count, so the real saver has a limit too.
			_, err := io.Copy(io.Discard, io.LimitReader(program, 2*limit))
			return err
		}}
		packed, err := u.unpack(t.Context(), download)
		if err == nil && packed != saved || err != nil && !saved && fault.As(err) == nil {
			t.Errorf("packed %t, saved %t, and the error %v", packed, saved, err)
		}
	})
}
