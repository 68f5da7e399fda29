package discord

import (
	"bytes"
	"encoding/json"
	"mime/multipart"
	"net/url"
	"strings"

	"bulkhead/internal/media"
)

// request is a REST call.
type request struct {
	method string
	route  string   // with * for each of ids
	ids    []string // the first is what Discord counts its limits by
	body   any
	file   *media.File
	// token is an interaction's, which proves the call instead of the bot's. It follows ids in the route.
	token string
}

func (r request) name() string { return r.method + " " + r.route }

func (r request) resource() string {
	if r.token != "" || len(r.ids) == 0 {
		return r.token
	}
	return r.ids[0]
}

func (r request) path() string {
	path := r.route
	for _, id := range r.ids {
		path = strings.Replace(path, "*", url.PathEscape(id), 1)
	}
	return strings.Replace(path, "*", url.PathEscape(r.token), 1)
}

func (r request) encode() (body []byte, contentType string, err error) {
	if r.body == nil {
		return nil, "", nil
	}
	if body, err = json.Marshal(r.body); err != nil || r.file == nil {
		return body, "application/json", err
	}
	var encoded bytes.Buffer
	encoded.Grow(len(r.file.Data) + len(body) + 1<<10)
	form := multipart.NewWriter(&encoded)
	if err := form.WriteField("payload_json", string(body)); err != nil {
		return nil, "", err
	}
	file, err := form.CreateFormFile("files[0]", r.file.Name)
	if err == nil {
		_, err = file.Write(r.file.Data)
	}
	if err == nil {
		err = form.Close()
	}
	return encoded.Bytes(), form.FormDataContentType(), err
}
