package limits

import (
	"archive/tar"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"bulkhead/internal/fake/github"
)

// crowd sends several requests at once, each of them large or of the worst shape. Each must get the same status.
type crowd struct {
	name, settings string
	count          int
	method         string
	path           string // with {p} for the profile, and {i} for the request's number
	body           func(x *trial) string
	status         int
	says           string
}

func (c crowd) run(x *trial) {
	body := c.body(x)
	var all sync.WaitGroup
	for i := range c.count {
		all.Go(func() {
			path := strings.NewReplacer("{p}", x.profile, "{i}", fmt.Sprint(i)).Replace(c.path)
			if r, err := x.Try(c.method, path, body); err != nil || r.Status != c.status || !strings.Contains(r.Body, c.says) {
				x.Errorf("got %d, want %d with %q: %.300s %v", r.Status, c.status, c.says, r.Body, err)
			}
		})
	}
	all.Wait()
}

func crowds() []crowd {
	const profile, messages = "/api/v1/profiles/{p}", "/api/v1/profiles/{p}/sessions/{i}/messages?wait=true"
	file := func(data func() []byte) func(*trial) string {
		return func(*trial) string { return encode(object{"files": []object{{"data": data()}}}) }
	}
	yaml := func(name, unit, says string) crowd {
		return crowd{"at once: documents of " + name, echo, 8, http.MethodPut, profile, func(*trial) string {
			return echo + "status: " + strings.Repeat(unit, (mib-100)/len(unit))
		}, http.StatusUnprocessableEntity, says}
	}
	return []crowd{
		yaml("brackets", "[", "16 levels"),
		yaml("closing brackets", "]", "invalid_document"),
		yaml("tiny items", "\n- a", "50000 values"),
		{"at once: documents of aliases", echo, 8, http.MethodPut, profile, func(*trial) string {
			text := echo + "status:\n- &a0 [a, a]\n"
			for i := range 60 {
				text += fmt.Sprintf("- &a%d [*a%d, *a%[2]d]\n", i+1, i)
			}
			return text
		}, http.StatusUnprocessableEntity, "50000 values"},
		{"at once: .env files of repeated names", echo, 8, http.MethodPost, profile + "/secrets", func(*trial) string {
			return strings.Repeat("A=\n", mib/3-2) + "A=v"
		}, http.StatusOK, "more warnings"},
		{"at once: texts of 1 MiB", echo, 16, http.MethodPost, messages, func(*trial) string { return encode(object{"text": letters(mib)}) }, http.StatusOK, letters(mib)},
		{"at once: bodies of nested lists", echo, 8, http.MethodPost, messages, func(*trial) string { return strings.Repeat("[", 31*mib) }, http.StatusBadRequest, "100000 JSON values"},
		{"at once: files of 20 MiB", echo, 8, http.MethodPost, messages, file(func() []byte { return noise(20 * mib) }), http.StatusOK, "reply"},
		{"at once: pictures of 52 megapixels", echo, 4, http.MethodPost, messages, file(func() []byte { return blackPNG(10_000, 5200, rgba, 8) }), http.StatusOK, "[picture]"},
		{"at once: archives with a row that expands", echo, 4, http.MethodPost, "/api/v1/import?as=copy{i}", expandingExport, http.StatusUnprocessableEntity, "256 MiB"},
	}
}

// expandingExport starts as the profile's export does, and goes on with a row of a gigabyte.
func expandingExport(x *trial) string {
	export, err := gzip.NewReader(strings.NewReader(x.Do(http.MethodGet, x.path("export"), nil).Want(http.StatusOK).Body))
	x.must(err)
	var start strings.Builder
	from, to := tar.NewReader(export), tar.NewWriter(&start)
	for {
		entry, err := from.Next()
		x.must(err)
		content, err := io.ReadAll(from)
		x.must(err)
		isTable := strings.HasPrefix(entry.Name, "tables/")
		if isTable {
			entry.Size += 1024 * mib
			content = append(content, `["`...)
		}
		x.must(to.WriteHeader(entry))
		_, err = to.Write(content)
		if x.must(err); isTable {
			return github.Gzip(start.String()) + strings.Repeat(github.Gzip(letters(mib)), 1024)
		}
	}
}
