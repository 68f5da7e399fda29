package admin_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
)

// access is who may use a route besides admin, with a sound body and the status that they get for it.
type access struct {
	roles  string
	status int
	body   string
}

const (
	anyone = "anyone"
	letIn  = 0 // any status but a refusal of access or a failure of ours
	skill  = `{"files": {"SKILL.md": "---\nname: tea\ndescription: Brews tea\n---\nBoil water."}}`
)

func roleTable() map[string]access {
	const p = "/api/v1/profiles/{p}"
	const value, text = `{"value": "another-value"}`, `{"text": "hello"}`
	table := map[string]access{
		"GET /":                      {anyone, 200, ""},
		"GET /healthz":               {anyone, 200, ""},
		"GET /readyz":                {anyone, 200, ""},
		"GET /openapi.json":          {anyone, 200, ""},
		"POST /hooks/{p}/{platform}": {anyone, 404, "{}"}, // the profile has no webhook

		"GET /api/v1/doctor":                  {"", 200, ""},
		"POST /hooks/{p}/custom/{route}":      {anyone, 404, "{}"},
		"GET /console/{file}":                 {anyone, 404, ""},
		"GET /console/{kind}/{file}":          {anyone, 404, ""},
		"GET /console/{kind}/{folder}/{file}": {anyone, 404, ""},
		"GET /api/v1/console/session":         {anyone, 200, ""},
		"POST /api/v1/console/session":        {anyone, 403, "{}"}, // the request is not the console's
		"DELETE /api/v1/console/session":      {"viewer owner chat", 204, ""},
		"POST /api/v1/console/links":          {"viewer owner chat", 201, ""},
		"GET /api/v1/profile-names":           {"viewer", 200, ""},
		"GET /v1/models":                      {"owner chat", 200, ""},
		"GET /v1/models/{model}":              {"owner chat", 200, ""},
		"POST /v1/chat/completions":           {"owner chat", 200, `{"model": "acme", "messages": [{"role": "user", "content": "hello"}]}`},
		"GET /api/v1/nodes":                   {"viewer", 200, ""},
		"GET /api/v1/backup":                  {"", 200, ""},
		"POST /api/v1/import":                 {"", 422, "not an export"},

		"GET /metrics":                  {"viewer metrics", 200, ""},
		"GET /api/v1/server":            {"viewer owner chat", 200, ""},
		"GET /api/v1/audit":             {"", 200, ""},
		"POST /api/v1/apply":            {"", 200, "name: applied\n" + echo},
		"GET /api/v1/tokens":            {"", 200, ""},
		"POST /api/v1/tokens":           {"", 201, `{"name": "n", "role": "admin"}`},
		"DELETE /api/v1/tokens/{id}":    {"", 204, ""},
		"GET /api/v1/secrets":           {"viewer", 200, ""},
		"PUT /api/v1/secrets/{name}":    {"", 204, value},
		"DELETE /api/v1/secrets/{name}": {"", 204, ""},
		"GET /api/v1/profiles":          {"viewer owner", 200, ""},

		"GET " + p:                                    {"viewer owner", 200, ""},
		"PUT " + p:                                    {"", 200, echo + "soul: changed"},
		"DELETE " + p:                                 {"", 204, ""},
		"GET " + p + "/status":                        {"viewer owner", 200, ""},
		"GET " + p + "/effective":                     {"viewer", 200, ""},
		"GET " + p + "/export":                        {"", 200, ""},
		"POST " + p + "/erase":                        {"", 204, ""},
		"POST " + p + "/pause":                        {"", 200, ""},
		"POST " + p + "/resume":                       {"", 200, ""},
		"POST " + p + "/doctor":                       {"owner", 200, ""},
		"POST " + p + "/check":                        {"owner", 200, ""},
		"GET " + p + "/audit":                         {"owner", 200, ""},
		"GET " + p + "/secrets":                       {"viewer owner", 200, ""},
		"POST " + p + "/secrets":                      {"owner", 200, "KEY=another-value"},
		"PUT " + p + "/secrets/{name}":                {"owner", 204, value},
		"DELETE " + p + "/secrets/{name}":             {"owner", 204, ""},
		"POST " + p + "/notices":                      {"owner", 409, text}, // the profile has no home chat
		"GET " + p + "/deliveries":                    {"viewer owner", 200, ""},
		"GET " + p + "/transcripts/{id}":              {"owner", 200, ""},
		"DELETE " + p + "/transcripts/{id}":           {"owner", 204, ""},
		"GET " + p + "/sessions":                      {"owner chat", 200, ""},
		"DELETE " + p + "/sessions/{s}":               {"owner chat", 204, ""},
		"GET " + p + "/sessions/{s}/messages":         {"owner chat", 200, ""},
		"POST " + p + "/sessions/{s}/messages":        {"owner chat", 202, text},
		"POST " + p + "/sessions/{s}/stop":            {"owner chat", 200, ""},
		"GET " + p + "/sessions/{s}/files/{id}":       {"owner chat", 404, ""},
		"GET " + p + "/transcripts/{id}/files/{file}": {"owner", 404, ""},
		"GET " + p + "/ws":                            {"owner chat", 400, ""}, // the request asks for no upgrade

		// A 404 shows as well as a 200 that the role was let in.
		"GET /api/v1/usage":                              {"viewer", 200, ""},
		"GET " + p + "/usage":                            {"viewer owner", 200, ""},
		"GET " + p + "/approvals":                        {"owner", 200, ""},
		"GET " + p + "/approvals/{id}":                   {"owner", 404, ""},
		"POST " + p + "/approvals/{id}":                  {"owner", 404, `{"decision": "once"}`},
		"GET " + p + "/standing-approvals":               {"owner", 200, ""},
		"DELETE " + p + "/standing-approvals/{id}":       {"owner", 404, ""},
		"GET " + p + "/skills":                           {"owner", 200, ""},
		"GET " + p + "/skills/{name}":                    {"owner", 200, ""},
		"PUT " + p + "/skills/{name}":                    {"owner", 200, skill},
		"DELETE " + p + "/skills/{name}":                 {"owner", 204, ""},
		"GET " + p + "/skills/{name}/versions":           {"owner", 200, ""},
		"GET " + p + "/skills/{name}/versions/{version}": {"owner", 200, ""},
		"POST " + p + "/skills/{name}/restore":           {"owner", 200, `{"version": 1}`},
	}
	// These are asked about things that do not exist. Their features test who sees and changes what does.
	const b, task, job, upkeep = "/api/v1/boards/{b}", "/api/v1/boards/{b}/tasks/{id}", p + "/jobs/{id}", p + "/curator/runs"
	for roles, routes := range map[string][]string{
		"":                  {"PUT " + b, "DELETE " + b},
		"viewer owner":      {"GET /api/v1/boards", "GET " + b, "GET " + p + "/installs", "GET " + p + "/why"},
		"viewer owner chat": {"GET /api/v1/schedule"},
		"owner chat": {
			"GET " + p + "/jobs", "POST " + p + "/jobs", "GET " + job, "PATCH " + job, "DELETE " + job,
			"POST " + job + "/pause", "POST " + job + "/resume", "POST " + job + "/run", "GET " + job + "/runs", "GET " + job + "/runs/{run}",
		},
		"owner": {
			"POST " + p + "/deliveries/retry", "POST " + p + "/deliveries/{id}/retry",
			"GET " + p + "/pairings", "POST " + p + "/pairings/approve", "POST " + p + "/pairings/deny", "DELETE " + p + "/pairings/{person}",
			"POST " + p + "/installs", "GET " + p + "/curator", "GET " + upkeep, "POST " + upkeep, "GET " + upkeep + "/{id}",
			"POST " + upkeep + "/{id}/accept", "POST " + upkeep + "/{id}/reject", "POST " + upkeep + "/{id}/undo",
			"POST " + p + "/skills/{name}/pin", "POST " + p + "/skills/{name}/unpin", "POST " + p + "/skills/{name}/adopt",
			"GET /api/v1/tasks/{id}", "GET " + b + "/events", "GET " + b + "/columns", "GET " + b + "/tasks", "POST " + b + "/tasks", "GET " + task, "DELETE " + task, "GET " + task + "/events",
			"POST " + task + "/approve", "POST " + task + "/archive", "POST " + task + "/block", "POST " + task + "/unblock", "POST " + task + "/comments",
			"POST " + task + "/complete", "POST " + task + "/edit", "POST " + task + "/request-changes", "POST " + task + "/request-review",
			"POST " + task + "/subscribe", "POST " + task + "/unsubscribe", "POST " + task + "/artifacts", "GET " + task + "/artifacts/{file}",
			"PUT " + task + "/parents/{parent}", "DELETE " + task + "/parents/{parent}", "GET " + task + "/runs/{run}", "GET " + task + "/runs/{run}/transcript",
		},
	} {
		for _, route := range routes {
			table[route] = access{roles: roles, status: letIn}
		}
	}
	for _, more := range routeTables() {
		maps.Copy(table, more)
	}
	return table
}

func routeTables() []map[string]access {
	return []map[string]access{setUpRoutes(), chatRoutes(), upkeepRoutes(), settingsRoutes(), importRoutes(), budgetRoutes()}
}

func (a access) admits(role string) bool {
	return role == "admin" || a.roles == anyone || slices.Contains(strings.Fields(a.roles), role)
}

// stage is a profile with one of each thing that a route can name, and a client of each role.
type stage struct {
	profile, token, transcript string
	clients                    map[string]*e2e.Client
}

func setStage(s *e2e.Server, profile string) stage {
	s.PutProfile(profile, echo)
	s.Do("POST", at(profile, "resume"), nil).Want(200)
	s.SetSecret(profile, "KEY", "the-first-value")
	s.Do("PUT", "/api/v1/secrets/KEY", secret("the-first-value")).Want(204)
	s.Do("PUT", at(profile, "skills", "tea"), skill).Want(200)
	st := stage{profile: profile, clients: map[string]*e2e.Client{"admin": s.Client}}
	for role, bound := range map[string]string{"viewer": "", "metrics": "", "owner": profile, "chat": profile} {
		st.clients[role], st.token = s.Issue(role, bound)
	}
	s.Ask(profile, "talk", "hello")
	st.clients["chat"].Ask(profile, "talk", "hello")
	st.transcript = e2e.Items[struct{ ID string }](st.clients["chat"].Do("GET", at(profile, "sessions"), nil))[0].ID
	return st
}

func (st stage) request(route string) (method, path string) {
	method, path, _ = strings.Cut(route, " ")
	return method, strings.NewReplacer("{p}", st.profile, "{s}", "talk", "{name}", "KEY", "{platform}", "telegram",
		"tokens/{id}", "tokens/"+st.token, "transcripts/{id}", "transcripts/"+st.transcript, "skills/{name}", "skills/tea", "{version}", "1", "{id}", "nonesuch", "{file}", "nonesuch",
		"{b}", "nonesuch", "{run}", "1", "{parent}", "nonesuch", "{route}", "nonesuch", "{person}", "telegram:9", "{model}", st.profile).Replace(path)
}

func (st stage) call(client *e2e.Client, route string) e2e.Response {
	method, path := st.request(route)
	return client.Do(method, path, roleTable()[route].body)
}

// send makes a request with exactly these headers.
func send(t *testing.T, method, address string, header http.Header) *http.Response {
	t.Helper()
	request, err := http.NewRequest(method, address, nil)
	e2e.Must(t, err)
	request.Header = header
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	e2e.Must(t, err)
	e2e.Must(t, response.Body.Close())
	return response
}

func TestRoleTableHasExactlyTheDocumentedRoutes(t *testing.T) {
	t.Parallel()
	table := roleTable()
	document := e2e.Decode[struct {
		Paths map[string]map[string]struct{ Security []any }
	}](e2e.New(t, "").Start().Do("GET", "/openapi.json", nil).Want(200))
	for path, operations := range document.Paths {
		for method, operation := range operations {
			route := strings.ToUpper(method) + " " + path
			if access, listed := table[route]; !listed {
				t.Errorf("the role table lacks %s", route)
			} else {
				e2e.Equal(t, route+" is documented as open", len(operation.Security) == 0, access.roles == anyone)
			}
			delete(table, route)
		}
	}
	for route := range table {
		t.Errorf("the OpenAPI document lacks %s", route)
	}
}

func TestAdmittedRolesCanUseEachRoute(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		st, table := setStage(s.Start(), "acme"), roleTable()
		for _, route := range slices.Sorted(maps.Keys(table)) {
			access := table[route]
			if access.roles == anyone {
				e2e.Equal(t, route+" with no token", st.call(s.As(""), route).Status, access.status)
			}
			for _, role := range []string{"admin", "viewer", "metrics", "owner", "chat"} {
				if !access.admits(role) {
					continue
				}
				status := st.call(st.clients[role], route).Status
				if access.status == letIn && status != 401 && status != 403 && status < 500 {
					continue
				}
				e2e.Equal(t, route+" as "+role, status, access.status)
				if status < 300 && (strings.HasPrefix(route, "DELETE") || strings.HasSuffix(route, "/pause") || strings.HasSuffix(route, "/erase")) {
					st = setStage(s, "acme")
				}
			}
		}
	})
}

func TestEveryoneElseIsRefusedAndChangesNothing(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		st := setStage(s.Start(), "acme")
		target, err := url.Parse(s.URL)
		e2e.Must(t, err)
		proxy := httptest.NewServer(httputil.NewSingleHostReverseProxy(target))
		defer proxy.Close()
		before := rows(t, s, "audit", "usage")
		for route, access := range roleTable() {
			if access.roles == anyone {
				continue
			}
			method, path := st.request(route)
			refuses := func(client *e2e.Client, status int, code string) {
				if answer := st.call(client, route); strings.HasPrefix(path, "/v1/") { // in OpenAI's shape
					answer.Want(status, `{"error":{`)
				} else {
					answer.WantProblem(status, code)
				}
			}
			refuses(s.As(""), 401, "unauthenticated")
			refuses(s.As(e2e.AdminToken+"x"), 401, "unauthenticated")
			empty := send(t, method, s.URL+path, http.Header{"Authorization": {"Bearer "}})
			e2e.Equal(t, route+" with an empty token", empty.StatusCode, 401)
			e2e.Equal(t, route+" asks for", empty.Header.Get("WWW-Authenticate"), "Bearer")
			e2e.Equal(t, route+" through a local proxy", send(t, method, proxy.URL+path, http.Header{}).StatusCode, 401)
			for role, client := range st.clients {
				if !access.admits(role) {
					refuses(client, 403, "forbidden")
				}
			}
		}
		s.As("").Do("GET", "/api/v1/profiles?token="+e2e.AdminToken+"&access_token="+e2e.AdminToken, nil).Want(401)
		e2e.Equal(t, "the rows are as before", rows(t, s, "audit", "usage") == before, true)
	})
}

func TestAnotherProfileLooksLikeAMissingOne(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		own, other := setStage(s.Start(), "acme"), setStage(s, "rival")
		missing := other
		missing.profile = "ghost"
		before := rows(t, s, "audit", "usage")
		for _, role := range []string{"owner", "chat"} {
			client := own.clients[role]
			for route, access := range roleTable() {
				if !strings.Contains(route, "{p}") {
					continue
				}
				got, want := other.call(client, route), missing.call(client, route)
				e2e.Equal(t, route+" as "+role, strings.ReplaceAll(got.Body, "rival", "ghost"), want.Body)
				if got.Want(404); access.roles != anyone {
					got.WantProblem(404, "profile_not_found")
				}
			}
		}
		owner := own.clients["owner"]
		for _, method := range []string{"GET", "DELETE"} {
			got := owner.Do(method, at("acme", "transcripts", other.transcript), nil).Want(404)
			e2e.Equal(t, method+" of another's transcript", got.Body, owner.Do(method, at("acme", "transcripts", "nonesuch"), nil).Body)
		}
		lacks(t, "an owner's list", owner.Do("GET", "/api/v1/profiles", nil).Want(200, "acme").Body, "rival", "echo")
		lacks(t, "an owner's view", owner.Do("GET", at("acme"), nil).Want(200, `"ready"`).Body, "echo")
		e2e.Equal(t, "the rows are as before", rows(t, s, "audit", "usage") == before, true)
	})
}
