package install

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"path"
	"slices"
	"strings"

	"bulkhead/internal/egress"
	"bulkhead/internal/lazy"
)

const (
	maxReleaseBytes   = 8 << 20
	maxChecksumsBytes = 1 << 20
	maxChecksumFiles  = 4
	maxNamesShown     = 12
)

var checksumsName = lazy.Regexp(`(?i)(^|[._-])(checksums?|sha256sums?|shasums256)(\.txt|\.sha256)?$`)

type release struct {
	Tag    string  `json:"tag_name"`
	Assets []asset `json:"assets"`
}

type asset struct {
	Name      string `json:"name"`
	APIURL    string `json:"url"`
	PublicURL string `json:"browser_download_url"`
	Digest    string `json:"digest"`
}

// locate finds the entry's file and its hash: the pinned one, or else the release's.
func (r *remote) locate(ctx context.Context) (t target, err error) {
	t = target{address: r.home, sha256: r.entry.SHA256, voucher: "the entry's sha256"}
	if r.entry.GitHub == "" {
		return t, nil
	}
	found, err := r.release(ctx)
	if err != nil {
		return t, err
	}
	file, err := found.pick(r.entry.Asset, "asset")
	if err != nil {
		return t, err
	}
	t.release = printable(found.Tag)
	if t.address, err = r.addressOf(file); err == nil && t.sha256 == "" {
		t.sha256, t.voucher, err = r.publishedHash(ctx, found, file)
	}
	return t, err
}

func (r *remote) release(ctx context.Context) (found release, err error) {
	repository, tag, _ := strings.Cut(r.entry.GitHub, "@")
	if tag != "latest" {
		tag = "tags/" + url.PathEscape(tag)
	}
	address, err := url.Parse(r.home.JoinPath("repos", repository, "releases", tag).String()) // alone, JoinPath can leave the path relative
	if err != nil {
		return found, err
	}
	data, err := r.read(ctx, address, "application/vnd.github+json", "the release "+r.entry.GitHub, maxReleaseBytes)
	if err == nil && (json.Unmarshal(data, &found) != nil || found.Tag == "") {
		err = problem("%s did not answer with a release; for GitHub Enterprise Server, api_url ends in /api/v3", r.home.Host)
	}
	return found, err
}

func (r *remote) read(ctx context.Context, address *url.URL, accept, what string, limit int) ([]byte, error) {
	body, _, err := r.get(ctx, address, accept, what)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, int64(limit)+1))
	if len(data) > limit {
		return nil, problem("%s is larger than the limit of %d MiB", what, limit>>20)
	}
	return data, err
}

// addressOf prefers the public address when there is no token, since that does not count against the API's rate limit.
func (r *remote) addressOf(file asset) (*url.URL, error) {
	text := file.APIURL
	if text == "" || r.token.Reveal() == "" && file.PublicURL != "" {
		text = file.PublicURL
	}
	address, err := url.Parse(text)
	if err != nil || !egress.MayLead(r.home, address) {
		return nil, problem("the release gives %q an address that is not valid, or not https", file.Name)
	}
	return address, nil
}

// pick returns the one asset that a setting names, exactly or as a pattern.
func (r release) pick(pattern, setting string) (asset, error) {
	var all, names []string
	var match asset
	for _, a := range r.Assets {
		if a.Name == pattern {
			return a, nil
		}
		if all = append(all, a.Name); matches(pattern, a.Name) {
			match, names = a, append(names, a.Name)
		}
	}
	switch len(names) {
	case 0:
		return match, problem("the release %s has no file %q; set %s to one that it has: %s", r.Tag, pattern, setting, some(all))
	case 1:
		return match, nil
	}
	return match, problem("%q fits several files of the release %s; set %s to one: %s", pattern, r.Tag, setting, some(names))
}

func matches(pattern, name string) bool {
	ok, _ := path.Match(pattern, name) // a bad pattern is a plain name
	return ok || pattern == name
}

func some(names []string) string {
	switch {
	case len(names) == 0:
		return "(none)"
	case len(names) > maxNamesShown:
		return fmt.Sprintf("%s and %d more", some(names[:maxNamesShown]), len(names)-maxNamesShown)
	}
	return strings.Join(names, ", ")
}

// publishedHash is empty if the release has none for the file.
func (r *remote) publishedHash(ctx context.Context, in release, file asset) (hash, voucher string, err error) {
	ownList := func(a asset) bool {
		suffix, ok := strings.CutPrefix(a.Name, file.Name)
		return ok && slices.Contains([]string{".sha256", ".sha256sum", ".sha256.txt"}, strings.ToLower(suffix))
	}
	var lists []asset
	for _, a := range in.Assets {
		if ownList(a) {
			lists = slices.Insert(lists, 0, a)
		} else if checksumsName.MatchString(a.Name) {
			lists = append(lists, a)
		}
	}
	if r.entry.Checksums != "" {
		named, err := in.pick(r.entry.Checksums, "checksums")
		if err != nil {
			return "", "", err
		}
		lists = []asset{named}
	}
	for _, list := range lists[:min(len(lists), maxChecksumFiles)] {
		address, err := r.addressOf(list)
		if err != nil {
			return "", "", err
		}
		data, err := r.read(ctx, address, "application/octet-stream", list.Name, maxChecksumsBytes)
		if err != nil {
			return "", "", err
		}
		if hash, err = findChecksum(data, file.Name, ownList(list) || r.entry.Checksums != ""); err != nil {
			return "", "", problem("%s cannot be used: %v. Give the entry a sha256", list.Name, err)
		} else if hash != "" {
			return hash, list.Name, nil
		}
	}
	if r.entry.Checksums != "" {
		return "", "", problem("%s has no SHA-256 for %s; check checksums, or give the entry a sha256", lists[0].Name, file.Name)
	}
	if hash, ok := strings.CutPrefix(file.Digest, "sha256:"); ok {
		return hash, "the release's digest", nil
	}
	return "", "", nil
}
