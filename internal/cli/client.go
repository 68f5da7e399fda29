package cli

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"bulkhead/internal/egress"
	"bulkhead/internal/tokens"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

const (
	requestTimeout  = 5 * time.Minute // a check waits for models, MCP servers and bots
	maxPageItems    = 1000
	maxProblemBytes = 4 << 20
)

var errTooSlow = fmt.Errorf("no answer in %v", requestTimeout)

// client calls the API of the server that the flags and variables name.
type client struct {
	terminal          Terminal
	urlFlag, dataFlag string
	create            bool          // the folder may be new
	database          secrets.Value // in place of BULKHEAD_DATABASE

	folder  string // empty if the target is a URL
	offline bool   // the folder has no server, and is open in this process
	url     string
	token   secrets.Value
	tls     *tls.Config // nil for the system's authorities
	http    *http.Client
	release func() error
}

// problem is a failure as the API reports it, and as --json prints it.
type problem struct {
	Type    string            `json:"type"`
	Title   string            `json:"title,omitempty"`
	Status  int               `json:"status,omitempty"`
	Code    string            `json:"code"`
	Detail  string            `json:"detail"`
	Missing []string          `json:"missing,omitempty"`
	Errors  profiles.Problems `json:"errors,omitempty"`
	Items   any               `json:"items,omitempty"` // the results of a verb that failed in part
}

func (p *problem) Error() string { return p.Detail }

// statusOf returns the HTTP status that an error came with, or 0.
func statusOf(err error) int {
	if p, ok := errors.AsType[*problem](err); ok {
		return p.Status
	}
	return 0
}

func apiPath(segments ...string) string {
	path := "/api/v1"
	for _, segment := range segments {
		path += "/" + url.PathEscape(segment)
	}
	return path
}

func profilePath(name string, rest ...string) string {
	return apiPath(append([]string{"profiles", name}, rest...)...)
}

func (c *client) get(ctx context.Context, path string, answer any) error {
	return c.call(ctx, http.MethodGet, path, nil, answer)
}

// call sends a []byte body as it is and any other as JSON, and decodes the answer unless that is nil.
func (c *client) call(ctx context.Context, method, path string, body, answer any) error {
	if err := c.connect(ctx); err != nil {
		return err
	}
	data, raw := body.([]byte)
	if !raw && body != nil {
		data = []byte(encodeJSON(body, ""))
	}
	limited, cancel := context.WithTimeoutCause(ctx, requestTimeout, errTooSlow)
	defer cancel()
	response, err := c.send(limited, method, path, bytes.NewReader(data), c.header())
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if data, err = io.ReadAll(response.Body); err != nil {
		return c.unreachable(ctx, err)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if answer != nil && decoder.Decode(answer) != nil || len(data) > 0 && !json.Valid(data) {
		return c.stranger(response)
	}
	return nil
}

// send returns a response that is a success, whose body the caller closes.
func (c *client) send(ctx context.Context, method, path string, body io.Reader, header http.Header) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, body)
	if err != nil {
		return nil, err
	}
	if request.Header = header; c.http == nil {
		c.http = egress.NewClient()
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.unreachable(ctx, err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		return nil, c.refusal(response)
	}
	return response, nil
}

func (c *client) header() http.Header {
	return http.Header{"Authorization": {"Bearer " + c.token.Reveal()}}
}

func (c *client) unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil && !errors.Is(context.Cause(ctx), errTooSlow) {
		return errInterrupted
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	fix := "start it with `bulkhead serve`, or correct --url or BULKHEAD_URL"
	if c.folder != "" {
		fix = "it may be stopping, so try again"
	} else if _, unverified := errors.AsType[*tls.CertificateVerificationError](err); unverified {
		fix = "use a name that its certificate has, and name a private authority's certificate in BULKHEAD_CA_FILE. On the server's own machine, --data needs neither"
	} else if errors.Is(err, http.ErrSchemeMismatch) {
		fix = "it does not speak TLS, so use http://, or start it with --tls-cert and --tls-key"
	}
	return &problem{Code: "server_unreachable", Detail: fmt.Sprintf("cannot reach the server at %s (%v); %s", c.url, err, fix)}
}

func (c *client) refusal(response *http.Response) error {
	p := new(problem)
	if json.NewDecoder(io.LimitReader(response.Body, maxProblemBytes)).Decode(p) != nil || p.Code == "" || p.Detail == "" {
		return c.stranger(response)
	}
	switch {
	case p.Status == http.StatusUnauthorized && c.folder == "":
		p.Detail += "; check BULKHEAD_TOKEN or BULKHEAD_TOKEN_FILE"
	case p.Code == "route_not_found":
		p.Detail = fmt.Sprintf("the server at %s has no such route; give its URL without /api/v1, and check that it is not older than this command", c.url)
	}
	return p
}

// stranger is the failure for an answer that is not the API's, such as a proxy's page.
func (c *client) stranger(response *http.Response) error {
	detail := fmt.Sprintf("%s answered with status %d, and not as Bulkhead does; check the URL and any proxy in front of the server", c.url, response.StatusCode)
	if location := response.Header.Get("Location"); location != "" {
		detail += ". It redirects to " + brief(location, 200)
	}
	return &problem{Status: response.StatusCode, Code: "unexpected_answer", Detail: detail}
}

type serverInfo struct {
	Version  string       `json:"version"`
	Database string       `json:"database"`
	Token    tokens.Token `json:"token"`
}

func (c *client) server(ctx context.Context) (info serverInfo, err error) {
	err = c.get(ctx, apiPath("server"), &info)
	return info, err
}
