package limits

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/github"
)

const program = "#!/bin/sh\n"

// install has the profile download a file, after some redirects, and returns why that failed.
func (x *trial) install(download string, redirects int) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if left, _ := strconv.Atoi(r.URL.Path[1:]); left > 0 {
			http.Redirect(w, r, fmt.Sprint("/", left-1), http.StatusFound)
			return
		}
		_, _ = io.WriteString(w, download)
	}))
	defer server.Close()
	x.configure(fmt.Sprintf("limits: {workspace_mb: 2000}\ninstalls: [{name: tool, url: '%s/%d', sha256: '%s'}]", server.URL, redirects, github.Sum(download)))
	x.Do(http.MethodPost, x.path("installs"), object{}).Want(http.StatusAccepted)
	var status struct{ State, Reason string }
	e2e.Eventually(x.T, "the install has ended", func() bool {
		status = e2e.Items[struct{ State, Reason string }](x.Do(http.MethodGet, x.path("installs"), nil))[0]
		return status.State == "installed" || status.State == "failed"
	})
	return status.Reason
}

func download(name string, most int, says string, content func(n int) string) limit {
	return limit{name: "installs: " + name, at: most, says: says, slow: most > mib, try: func(x *trial, n int) (string, string) {
		return "", x.install(content(n), 0)
	}}
}

// packedZeros is a gzip stream of n zeros. It repeats one member, so it takes no time to make.
func packedZeros(n int) string {
	return strings.Repeat(github.Gzip(string(make([]byte, mib))), n/mib) + github.Gzip(string(make([]byte, n%mib)))
}

// largeTar is n bytes unpacked, up to the end of its closing blocks: the program, and a file of zeros.
func largeTar(n int) string {
	const block = 512
	var start bytes.Buffer
	packer := gzip.NewWriter(&start)
	archive := tar.NewWriter(packer)
	_ = archive.WriteHeader(&tar.Header{Name: "tool", Mode: 0o755, Size: int64(len(program))})
	_, _ = io.WriteString(archive, program)
	_ = archive.WriteHeader(&tar.Header{Name: "zeros", Size: int64(n - 5*block)})
	_ = packer.Close()
	return start.String() + packedZeros(n-3*block)
}

func installLimits() []limit {
	tool := github.Entry{Name: "tool", Content: program, Mode: 0o755}
	unpacked := download("an archive that expands", 2048*mib, "2048 MiB", largeTar)
	unpacked.past = unpacked.at + 512
	return append([]limit{
		{name: "installs: redirects", at: 10, says: "more than 10 times", try: func(x *trial, n int) (string, string) { return "", x.install(program, n) }},
		download("a path", 1024, "1024 bytes", func(n int) string { return github.Tar(tool, github.Entry{Name: letters(n)}) }),
	}, heavy(
		download("entries", 50_000, "50000 entries", func(n int) string {
			entries := []github.Entry{tool}
			for _, name := range names(n - 1) {
				entries = append(entries, github.Entry{Name: padded(name, "", 1024)})
			}
			return github.Gzip(github.Tar(entries...))
		}),
		download("a program that expands", 512*mib, "512 MiB", func(n int) string { return github.Gzip(program) + packedZeros(n-len(program)) }),
		unpacked,
	)...)
}
