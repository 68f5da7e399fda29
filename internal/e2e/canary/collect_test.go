package canary

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"bulkhead/internal/e2e"
)

// collect ends the server, and returns all that it has put out.
func (r *rig) collect() []evidence {
	r.killAndObserve()
	r.observe(serverLog, "", "", r.Log())
	for _, p := range r.sides {
		for _, request := range p.model.Requests() {
			header := request.Header.Clone()
			for _, name := range []string{"Authorization", "X-Api-Key"} {
				r.observe(modelKey, p.name, name, fmt.Sprint(header[name]))
				header.Del(name)
			}
			r.observe(modelRequest, p.name, "", fmt.Sprint(header)+string(request.Body))
		}
		for _, request := range p.mcp.Requests() {
			r.observeService(p, request.HTTP.URL.String(), request.HTTP.Header)
		}
		for _, request := range p.search.Requests() {
			r.observeService(p, request.Query, request.Header)
		}
		for _, call := range p.bot.Calls("") {
			r.observe(botToken, p.name, call.Method, call.Token)
			r.observe(telegramRequest, p.name, call.Method, fmt.Sprint(call.Params))
		}
	}
	return r.seen
}

func (r *rig) observeService(p *side, asked string, header http.Header) {
	header = header.Clone()
	for _, name := range []string{"Authorization", "X-Subscription-Token"} {
		r.observe(serviceKey, p.name, name, fmt.Sprint(header[name]))
		header.Del(name)
	}
	r.observe(serviceRequest, p.name, "", fmt.Sprint(header)+asked)
}

func (r *rig) settle() {
	for _, p := range r.sides {
		p.bot.AwaitConfirmed()
		r.AwaitSettled(p.name)
	}
}

// killAndObserve reads the storage after kill -9, which leaves the write-ahead log as it was.
func (r *rig) killAndObserve() {
	r.settle()
	r.observeRoutes()
	r.observe(metrics, "", "", r.Do(http.MethodGet, "/metrics", nil).Want(http.StatusOK).Body)
	r.Kill()
	r.observeFiles()
	if r.Database != "" {
		r.observeRows()
	}
}

// observeRoutes calls every GET route of the OpenAPI document, for both profiles, with every kind of token.
func (r *rig) observeRoutes() {
	type reader struct {
		*e2e.Client
		profile string
	}
	readers := []reader{{r.issue("viewer", ""), ""}, {r.As(""), ""}}
	r.pathValues["transcripts/{id}"] = nil
	for _, p := range r.sides {
		readers = append(readers, reader{p.owner, p.name}, reader{r.issue("chat", p.name), ""}) // a chat token has had no conversation
		for _, session := range e2e.Items[struct{ ID string }](r.Do(http.MethodGet, e2e.ProfilePath(p.name, "sessions"), nil)) {
			r.pathValues["transcripts/{id}"] = append(r.pathValues["transcripts/{id}"], session.ID)
		}
	}
	document := e2e.Decode[struct {
		Paths map[string]map[string]json.RawMessage
	}](r.Do(http.MethodGet, "/openapi.json", nil).Want(http.StatusOK))
	for route, methods := range document.Paths {
		if methods["get"] == nil || strings.HasPrefix(route, "/console/") || slices.ContainsFunc(r.unused, func(end string) bool { return strings.HasSuffix(route, end) }) {
			continue
		}
		answered := strings.HasSuffix(route, "/ws") // its frames are observed as the turns run
		for _, path := range r.expand(route) {
			admin := reader{Client: r.Client}
			if rest, ok := strings.CutPrefix(path, e2e.ProfilePath("")); ok {
				admin.profile, _, _ = strings.Cut(rest, "/")
			} else if rest, ok := strings.CutPrefix(path, "/api/v1/boards/"); ok { // each profile has a board of its own name
				admin.profile, _, _ = strings.Cut(rest, "/")
			}
			if i := slices.Index(r.pathValues["tasks/{id}"], strings.TrimPrefix(path, "/api/v1/tasks/")); i >= 0 {
				admin.profile = r.sides[i].name
			}
			if route == "/api/v1/schedule" {
				path += "?spec=@daily"
			} else if strings.HasSuffix(route, "/why") {
				path += fmt.Sprint("?chat=telegram:", user)
			}
			for _, reader := range append(slices.Clip(readers), admin) {
				answered = r.observePages(reader.Client, reader.profile, path) || answered
			}
		}
		if !answered && !r.partial {
			r.t.Errorf("GET %s never answered 200, so it was not searched", route)
		}
	}
}

func (r *rig) observePages(client *e2e.Client, profile, path string) (answered bool) {
	for query := ""; ; {
		response := client.Do(http.MethodGet, path+query, nil)
		r.observe(getRoute, profile, path, fmt.Sprint(response.Header, response.Body))
		var page struct{ Next string }
		if json.Unmarshal([]byte(response.Body), &page) != nil || page.Next == "" {
			return response.Status == http.StatusOK
		}
		query = "?cursor=" + page.Next
	}
}

// expand returns a route's paths for every combination of its parameters' values.
func (r *rig) expand(route string) []string {
	paths, segments := []string{""}, strings.Split(route, "/")
	for i, segment := range segments[1:] {
		values := []string{segment}
		if key := segments[i] + "/" + segment; strings.HasPrefix(segment, "{") {
			if values = r.pathValues[key]; len(values) == 0 && !r.partial {
				r.t.Errorf("GET %s cannot be searched; have its feature fill pathValues[%q]", route, key)
			}
		}
		var longer []string
		for _, path := range paths {
			for _, value := range values {
				longer = append(longer, path+"/"+value)
			}
		}
		paths = longer
	}
	return paths
}

func (r *rig) observeFiles() {
	r.must(filepath.WalkDir(r.Data, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		r.observe(storedFile, "", path, string(data))
		return err
	}))
}

func (r *rig) observeRows() {
	ctx := r.t.Context()
	conn, err := pgx.Connect(ctx, r.Database)
	r.must(err)
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, `SELECT format('%I.%I', schemaname, tablename) FROM pg_tables WHERE schemaname NOT IN ('pg_catalog', 'information_schema')`)
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	r.must(err)
	for _, table := range tables {
		// In the binary format, bytea comes as its own bytes.
		rows, _ := conn.Query(ctx, "SELECT * FROM "+table, pgx.QueryResultFormats{pgx.BinaryFormatCode})
		for rows.Next() {
			r.observe(storedRow, "", table, string(slices.Concat(rows.RawValues()...)))
		}
		r.must(rows.Err())
	}
}
