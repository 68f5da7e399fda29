package browser

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"
)

// splitAddress reads a URL that a browser has normalised. It keeps the path as it is, since browsers take paths that Go does not.
func splitAddress(address string) *url.URL {
	scheme, rest, _ := strings.Cut(address, "://")
	rest, _, _ = strings.Cut(rest, "#")
	authority, target, _ := strings.Cut(rest, "/")
	path, query, hasQuery := strings.Cut("/"+target, "?")
	at := strings.LastIndexByte(authority, '@')
	split := &url.URL{Scheme: scheme, Host: authority[at+1:], Opaque: path, RawQuery: query, ForceQuery: hasQuery}
	if strings.HasPrefix(path, "//") { // as Opaque it would be sent as a host
		plain, err := url.PathUnescape(path)
		if split.Opaque, split.Path, split.RawPath = "", plain, path; err != nil {
			split.Path = path
		}
	}
	if login, err := url.Parse("//" + authority[:at+1] + "host"); err == nil {
		split.User = login.User
	}
	return split
}

// hopByHop reports whether a header is about one connection, and not about the message.
func hopByHop(name string) bool {
	return slices.Contains([]string{"Connection", "Keep-Alive", "Proxy-Connection", "Transfer-Encoding", "Upgrade", "Te", "Trailer"}, http.CanonicalHeaderKey(name))
}

// requestFor turns a paused request, which has the browser's cookies, into one of ours.
func requestFor(ctx context.Context, paused *network.Request) (*http.Request, error) {
	var body []byte
	for _, entry := range paused.PostDataEntries {
		body = append(body, entry.Bytes...)
	}
	if paused.HasPostData && (len(paused.PostDataEntries) == 0 || slices.ContainsFunc(paused.PostDataEntries, func(e *network.PostDataEntry) bool { return e.Bytes == nil })) {
		return nil, errors.New("the browser did not hand over the request's body, as it does not for a stream")
	}
	request, err := http.NewRequestWithContext(ctx, paused.Method, "", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.URL = splitAddress(paused.URL)
	request.Header.Set("Accept-Language", "en-US,en;q=0.9") // a browser adds its own only as it sends
	if login := request.URL.User; login != nil {
		password, _ := login.Password()
		request.SetBasicAuth(login.Username(), password)
	}
	for name, value := range paused.Headers {
		if !hopByHop(name) {
			request.Header.Set(name, fmt.Sprint(value))
		}
	}
	if request.Header.Get("Service-Worker") != "" { // the pages that it made up would lack allowlistHeader
		return nil, errors.New("a remote browser runs no service worker")
	}
	request.Header.Del("Accept-Encoding") // the transport asks for what it can unpack
	return request, nil
}

// headOf turns all of a response but its body into the answer to a paused request.
func headOf(response *http.Response) (answer fetch.FulfillRequestParams, err error) {
	// A browser does not unpack what it is handed.
	if packing := strings.ToLower(response.Header.Get("Content-Encoding")); response.Body != http.NoBody && slices.Contains([]string{"gzip", "br", "zstd", "deflate"}, packing) {
		return answer, fmt.Errorf("the answer is packed with %s, which was not asked for", packing)
	}
	answer.ResponseCode, answer.ResponsePhrase = int64(response.StatusCode), cmp.Or(http.StatusText(response.StatusCode), "Unknown")
	var lines [][]byte
	for name, values := range response.Header {
		for _, value := range values {
			if name == "Location" && response.StatusCode/100 == 3 && leavesTheWeb(value) {
				return answer, errors.New("it redirects to an address that is not http or https")
			}
			if !hopByHop(name) {
				lines = append(lines, []byte(name+": "+value))
			}
		}
	}
	answer.BinaryResponseHeaders = bytes.Join(lines, []byte{0}) // values need not be UTF-8
	return answer, nil
}

// leavesTheWeb reads a reference's scheme as a browser does, which skips tabs.
func leavesTheWeb(reference string) bool {
	scheme, _, found := strings.Cut(strings.ToLower(strings.ReplaceAll(reference, "\t", "")), ":")
	return found && scheme != "http" && scheme != "https" && strings.Trim(scheme, "abcdefghijklmnopqrstuvwxyz0123456789+-.") == ""
}
