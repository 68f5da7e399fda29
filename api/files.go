package api

import (
	"bytes"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"

	"bulkhead/internal/media"
	"bulkhead/internal/sessions"
)

// fileLink is a stored file with the way to it.
type fileLink struct {
	sessions.File
	URL string `json:"url" doc:"The path that downloads it, with the same token"`
}

// failedTurn is a problem with the files that the turn sent before it failed.
type failedTurn struct {
	*problem
	Files []fileLink `json:"files,omitempty"`
}

// sessionURL and transcriptURL are the two paths under which a session's files are found.
func sessionURL(profile, name string) string {
	return profileURL(profile) + "/sessions/" + url.PathEscape(name)
}
func transcriptURL(profile, id string) string { return profileURL(profile) + "/transcripts/" + id }

func profileURL(profile string) string { return strings.Replace(profilePath, "{p}", profile, 1) }

func linksTo(files []sessions.File) []fileLink {
	links := make([]fileLink, len(files))
	for i, file := range files {
		links[i].File = file
	}
	return links
}

// locate fills in the links' paths.
func locate(links []fileLink, session string) []fileLink {
	for i := range links {
		links[i].URL = session + "/files/" + links[i].ID
	}
	return links
}

func (s *Server) addFiles() {
	s.handleRaw(route{method: http.MethodGet, path: profilePath + "/sessions/{s}/files/{id}", summary: "Download a file of a session",
		rule: forTalkers("file.get")},
		func(w http.ResponseWriter, r *http.Request) error {
			session, err := sessionNamed(r.Context(), pathParam(r, "s"))
			if err != nil {
				return err
			}
			return s.serveFile(w, r, session.ID, pathParam(r, "id"))
		})
	s.handleRaw(route{method: http.MethodGet, path: profilePath + "/transcripts/{id}/files/{file}", summary: "Download a file of any session of the profile",
		rule: forOwners("transcript.file")},
		func(w http.ResponseWriter, r *http.Request) error {
			return s.serveFile(w, r, pathParam(r, "id"), pathParam(r, "file"))
		})
}

func (s *Server) serveFile(w http.ResponseWriter, r *http.Request, session, id string) error {
	file, err := sessions.ReadFile(s.options.DB.Read(r.Context()), session, id)
	if err != nil {
		return err
	}
	download(w, r, file)
	return nil
}

// download keeps a browser from running the file as a page of this server, since anyone may have written it.
func download(w http.ResponseWriter, r *http.Request, file media.File) {
	for _, active := range []string{"html", "xml", "script"} {
		if strings.HasSuffix(file.Type, active) {
			file.Type = "application/octet-stream"
		}
	}
	w.Header().Set("Content-Type", file.Type)
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": file.Name}))
	w.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'")
	w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(file.Data))
}
