package slack

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// File is a file of a message.
type File struct {
	Name, Type string
	Data       []byte
	Voice      bool // an audio clip
	Withheld   bool // events give only its id, as in a channel shared between organisations

	id     string
	length int // as announced for an upload
}

// DenyFiles takes the scope files:read away, so that downloads end at a login page.
func (a *App) DenyFiles() { a.s.change(func() { a.denyFiles = true }) }

func (a *App) describeFile(f File) Object {
	address := a.s.origin + "/files/" + a.ID + "/" + f.id
	described := Object{"id": f.id, "name": f.Name, "mimetype": f.Type, "size": len(f.Data), "mode": "hosted", "url_private": address, "url_private_download": address + "?download=1"}
	if f.Voice {
		described["subtype"] = "slack_audio"
	}
	return described
}

func (a *App) serveFile(w http.ResponseWriter, r *http.Request) {
	a.s.mu.Lock()
	f, allowed := a.files[r.PathValue("file")], !a.denyFiles && a.tokens[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
	a.s.mu.Unlock()
	switch {
	case !allowed:
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = io.WriteString(w, "<!DOCTYPE html><title>Sign in</title>")
	case f == nil:
		http.NotFound(w, r)
	default:
		w.Header().Set("Content-Type", f.Type)
		_, _ = w.Write(f.Data) // the client may have gone
	}
}

func (a *App) runFiles(call Call) (Object, *Fault) {
	p := call.Params
	switch call.Method {
	case "files.info":
		if f := a.files[p.Get("file")]; f != nil {
			return Object{"file": a.describeFile(*f)}, nil
		}
		return nil, Refusal("file_not_found")
	case "files.getUploadURLExternal":
		size, _ := strconv.Atoi(p.Get("length"))
		if size <= 0 || p.Get("filename") == "" {
			return nil, a.misuse("invalid_arguments", "an upload needs a filename and a length: %v", p)
		}
		f := &File{Name: p.Get("filename"), id: a.s.newID("F"), length: size}
		a.files[f.id] = f
		return Object{"file_id": f.id, "upload_url": a.s.origin + "/upload/" + a.ID + "/" + f.id}, nil
	}
	var listed []struct{ ID string }
	if json.Unmarshal([]byte(p.Get("files")), &listed) != nil || len(listed) == 0 {
		return nil, a.misuse("invalid_arguments", "files is %q", p.Get("files"))
	}
	m, refusal := a.place(p.Get("channel_id"), p.Get("thread_ts"))
	if refusal != nil {
		return nil, refusal
	}
	var shared []Object
	for _, entry := range listed {
		f := a.files[entry.ID]
		if f == nil || f.length == 0 || len(f.Data) != f.length {
			return nil, a.misuse("file_not_found", "%s is not uploaded in full, or is completed already", entry.ID)
		}
		f.length, m.Files, shared = 0, append(m.Files, *f), append(shared, Object{"id": f.id})
	}
	a.publish(m)
	return Object{"files": shared}, nil
}

func (a *App) serveUpload(w http.ResponseWriter, r *http.Request) {
	data, err := io.ReadAll(r.Body)
	a.s.change(func() {
		if f := a.files[r.PathValue("file")]; f != nil && err == nil && len(data) == f.length {
			f.Data = data
		} else {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
}
