package admin_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"bulkhead/internal/e2e"
)

// refusal is a request with the problem that it must get.
type refusal struct {
	method, path, body string
	status             int
	code               string
}

func (r refusal) check(t *testing.T, s *e2e.Server) string {
	t.Helper()
	answer := s.Do(r.method, r.path, r.body)
	var p struct {
		Type, Title, Code, Detail string
		Status                    int
	}
	if answer.Header.Get("Content-Type") == "application/problem+json" {
		e2e.Must(t, json.Unmarshal([]byte(answer.Body), &p))
	}
	if answer.Status != r.status || p.Status != r.status || p.Code != r.code || p.Type == "" || p.Title != http.StatusText(r.status) || p.Detail == "" || !utf8.ValidString(answer.Body) {
		t.Errorf("%s %.100s with %.50q: got %d %.300s, want a problem with %d %s", r.method, r.path, r.body, answer.Status, answer.Body, r.status, r.code)
	}
	return answer.Body
}

func TestErrorsAreProblemsThatQuoteNoSecret(t *testing.T) {
	t.Parallel()
	const marker = "sk-marker-0123456789"
	s := e2e.New(t, "").Start()
	s.PutProfile("acme", echo)
	key := at("acme", "secrets", "KEY")
	for _, r := range []refusal{
		{"GET", "/api/v1/nothing", "", 404, "route_not_found"},
		{"GET", key, "", 405, "method_not_allowed"},
		{"PUT", key, "", 400, "invalid_request"},
		{"PUT", key, marker, 400, "invalid_request"},
		{"PUT", key, `{"value": "` + marker, 400, "invalid_request"},
		{"PUT", key, `"` + marker + `"`, 422, "invalid_request"},
		{"PUT", key, `{"value": ["` + marker + `"]}`, 422, "invalid_request"},
		{"PUT", key, `{"vaule": "` + marker + `"}`, 422, "invalid_request"},
		{"PUT", key, `{"` + marker + `": ""}`, 422, "invalid_request"},
		{"PUT", key, `{"value": " "}`, 422, "empty_secret"},
		{"PUT", at("acme", "secrets", marker), `{"value": "KEY"}`, 422, "invalid_secret_name"},
		{"DELETE", "/api/v1/secrets/" + marker, "", 404, "secret_not_found"},
		{"POST", at("acme", "secrets"), `KEY="` + marker, 422, "invalid_env_file"},
		{"POST", at("acme", "secrets"), marker, 422, "invalid_env_file"},
		{"PUT", at("acme"), "model: {provider: echo, api_key: " + marker + "}", 422, "invalid_document"},
		{"PUT", at("acme"), "model: {provider: echo, api_key_secret: " + marker + "}", 422, "invalid_document"},
		{"PUT", at("acme"), "model: {provider: echo, api_key: \"" + marker, 422, "invalid_document"},
		{"PUT", at("acme"), "name: other\n" + echo, 422, "invalid_document"},
		{"PUT", at("Not%20Valid"), echo, 422, "invalid_document"},
		{"POST", "/api/v1/tokens", `{"role": "` + marker + `"}`, 422, "invalid_request"},
		{"GET", "/api/v1/audit?limit=" + marker, "", 422, "invalid_request"},
		{"GET", "/api/v1/audit?limit=0", "", 422, "invalid_request"},
		{"GET", "/api/v1/audit?limit=1001", "", 422, "invalid_request"},
		{"GET", "/api/v1/audit?cursor=" + marker, "", 422, "invalid_cursor"},
		{"POST", at("acme", "check?part=mdoel"), "", 422, "invalid_request"},
		{"POST", "/api/v1/tokens", strings.Repeat("[", 100_000), 400, "invalid_request"},
	} {
		lacks(t, r.method+" "+r.path, r.check(t, s), marker)
	}
	lacks(t, "the server's traces", traces(t, s), marker)
	e2e.Equal(t, "Allow", strings.Join(s.Do("GET", key, nil).Header.Values("Allow"), " "), "PUT DELETE")
	s.As("").Do("HEAD", "/healthz", nil).Want(200)
	s.As("").Do("HEAD", "/metrics", nil).Want(401)
}

func TestOversizeBodiesGet413(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, "").Start()
	s.PutProfile("acme", echo)
	over := func(mebibytes int) string { return strings.Repeat("x", mebibytes<<20+1) }
	for _, r := range []refusal{
		{"PUT", at("acme"), echo + "soul: " + over(1), 413, "body_too_large"},
		{"PUT", at("acme"), over(4), 413, "body_too_large"},
		{"POST", "/api/v1/apply", over(16), 413, "body_too_large"},
		{"POST", "/api/v1/tokens", over(4), 413, "body_too_large"},
		{"PUT", at("acme", "secrets", "KEY"), over(4), 413, "body_too_large"},
		{"PUT", at("acme", "secrets", "KEY"), `{"value": "` + over(1) + `"}`, 413, "secret_too_large"},
		{"POST", at("acme", "secrets"), over(1), 413, "body_too_large"},
		{"POST", at("acme", "notices"), `{"text": "` + over(1) + `"}`, 413, "message_too_large"},
		{"POST", at("acme", "sessions/s/messages"), over(32), 413, "body_too_large"},
	} {
		holds(t, r.method+" "+r.path, r.check(t, s), "limit")
	}
	atTheLimit := `{"value": "v"}`
	s.Do("PUT", at("acme", "secrets", "KEY"), atTheLimit+strings.Repeat(" ", 4<<20-len(atTheLimit))).Want(204)
}

func TestNULAndInvalidUTF8GetTheSameAnswersOnBothDatabases(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Start().PutProfile("acme", echo)
		for _, odd := range []string{"a%00b", "a%FFb", "a%C3"} {
			for _, r := range []refusal{
				{"GET", at(odd), "", 404, "profile_not_found"},
				{"DELETE", at(odd), "", 404, "profile_not_found"},
				{"PUT", at(odd), echo, 422, "invalid_document"},
				{"PUT", at("acme", "secrets", odd), `{"value": "v"}`, 422, "invalid_secret_name"},
				{"DELETE", at("acme", "secrets", odd), "", 404, "secret_not_found"},
				{"PUT", "/api/v1/secrets/" + odd, `{"value": "v"}`, 422, "invalid_secret_name"},
				{"DELETE", "/api/v1/tokens/" + odd, "", 404, "token_not_found"},
				{"GET", at("acme", "sessions", odd, "messages"), "", 422, "invalid_name"},
				{"GET", at("acme", "transcripts", odd), "", 404, "session_not_found"},
				{"GET", "/api/v1/audit?cursor=" + odd, "", 422, "invalid_cursor"},
				{"GET", at("acme", "deliveries?state="+odd), "", 422, "invalid_request"},
			} {
				r.check(t, s)
			}
			for _, list := range []string{"/api/v1/tokens?cursor=", "/api/v1/profiles?cursor=", at("acme", "sessions?cursor="), "/api/v1/audit?profile="} {
				s.Do("GET", list+odd, nil).Want(200)
			}
			s.As("").Do("GET", at(odd), nil).Want(401)
		}
		s.As("token-\xff").Do("GET", "/api/v1/profiles", nil).Want(401)

		issued := e2e.Decode[struct{ Name string }](s.Do("POST", "/api/v1/tokens", "{\"role\": \"viewer\", \"name\": \"a\\u0000b\xff\"}").Want(201))
		e2e.Equal(t, "the issued token's name", issued.Name, "a\uFFFDb\uFFFD")
		e2e.Equal(t, "the listed token's name", e2e.Items[struct{ Name string }](s.Do("GET", "/api/v1/tokens", nil))[0].Name, issued.Name)
		lacks(t, "the log", s.Log(), `"level":"ERROR"`)
	})
}

func TestPagesHoldEachItemOnce(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Start()
		for _, name := range []string{"a", "a-b", "a_a", "b", "0", "aa"} {
			s.PutProfile(name, echo)
			s.Issue("viewer", "")
			s.SetSecret("a", "KEY_"+strings.ReplaceAll(name, "-", ""), "v")
			s.Do("PUT", "/api/v1/secrets/KEY_"+strings.ReplaceAll(name, "-", ""), secret("v")).Want(204)
			s.Ask("a", name, "hello")
		}
		type page struct {
			Items []any
			Next  *string
		}
		for _, path := range []string{"/api/v1/profiles", "/api/v1/tokens", "/api/v1/audit", "/api/v1/secrets", at("a", "audit"), at("a", "sessions"), at("a", "secrets")} {
			whole := e2e.Items[any](s.Do("GET", path, nil))
			e2e.Equal(t, path+" has at least 6 items", len(whole) >= 6, true)
			for _, limit := range []int{3, 4} {
				cursor := ""
				for n, part := range slices.Collect(slices.Chunk(whole, limit)) {
					got := e2e.Decode[page](s.Do("GET", fmt.Sprintf("%s?limit=%d&cursor=%s", path, limit, url.QueryEscape(cursor)), nil).Want(200))
					if last := (n+1)*limit >= len(whole); last != (got.Next == nil) || len(got.Items) != len(part) {
						t.Fatalf("%s, page %d by %d: got %d items and next %v", path, n, limit, len(got.Items), got.Next)
					} else if !last {
						cursor = *got.Next
					}
					for i := range part {
						e2e.Equal(t, path, identity(got.Items[i]), identity(part[i]))
					}
				}
			}
		}
		s.Do("GET", at("b", "sessions"), nil).Want(200, `"items":[]`, `"next":null`)
	})
}

func identity(item any) string {
	fields := item.(map[string]any)
	return fmt.Sprint(fields["id"], fields["name"], fields["seq"])
}

func TestOpenAPIDocumentIsWhole(t *testing.T) {
	t.Parallel()
	answer := e2e.New(t, "").Start().As("").Do("GET", "/openapi.json", nil).Want(200)
	document := e2e.Decode[map[string]any](answer)
	references := regexp.MustCompile(`"\$ref":"([^"]*)"`).FindAllStringSubmatch(answer.Body, -1)
	e2e.Equal(t, "there are references", len(references) > 0, true)
	for _, reference := range references {
		node := document
		for key := range strings.SplitSeq(strings.TrimPrefix(reference[1], "#/"), "/") {
			node, _ = node[key].(map[string]any)
		}
		e2e.Equal(t, reference[1]+" resolves", node != nil, true)
	}
	type operation struct {
		Parameters []struct{ Name, In string }
		Responses  map[string]struct{ Content map[string]any }
	}
	for path, operations := range e2e.Decode[struct {
		Paths map[string]map[string]operation
	}](answer).Paths {
		for method, op := range operations {
			left := path
			for _, parameter := range op.Parameters {
				if parameter.In == "path" {
					left = strings.Replace(left, "{"+parameter.Name+"}", "", 1)
				}
			}
			lacks(t, method+" "+path+" without its declared parameters", left, "{")
			e2e.Equal(t, method+" "+path+" describes its problems", op.Responses["default"].Content["application/problem+json"] != nil, true)
		}
	}
}
