// Package console has the web console's files. They are served as they are written: there is no build step.
package console

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"time"
)

//go:embed static
var files embed.FS

// contentPolicy lets a page run only these files, and makes the browser refuse any text that is assigned as markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Page is the name of the one HTML file.
const Page = "index.html"

// Serve answers with the named file, and reports whether there is one.
func Serve(w http.ResponseWriter, r *http.Request, name string) bool {
	kind := map[string]string{".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}[path.Ext(name)]
	if kind == "" || !fs.ValidPath(name) {
		return false
	}
	file, err := files.Open("static/" + name)
	if err != nil {
		return false
	}
	defer file.Close()
	content, digest := file.(io.ReadSeeker), sha256.New()
	_, _ = io.Copy(digest, content) // it is in memory
	header := w.Header()
	header.Set("Content-Type", kind+"; charset=utf-8")
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%x"`, digest.Sum(nil)[:12]))
	http.ServeContent(w, r, name, time.Time{}, content)
	return true
}
