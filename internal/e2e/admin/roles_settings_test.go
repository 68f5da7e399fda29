package admin_test

import (
	"testing"

	"bulkhead/internal/e2e"
)

func settingsRoutes() map[string]access {
	return map[string]access{"GET /api/v1/profiles/{p}/document": {"viewer", 200, ""}}
}

func TestAnEditOfAnOldVersionIsRefused(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Start().PutProfile("acme", echo)
		read := func() struct{ Version, YAML string } {
			return e2e.Decode[struct{ Version, YAML string }](s.Do("GET", at("acme", "document"), nil).Want(200))
		}
		first := read()
		over := at("acme") + "?if_version=" + first.Version
		s.Do("PUT", over, first.YAML).Want(200)
		s.Do("PUT", over, first.YAML+"soul: one").Want(200)
		s.Do("PUT", over, first.YAML+"soul: two").WantProblem(409, "document_changed")
		e2e.Equal(t, "the document", read().YAML, "name: acme\nsoul: one\nmodel:\n  provider: echo\n")
		s.Do("DELETE", at("acme"), nil).Want(204)
		s.Do("PUT", over, first.YAML).WantProblem(404, "profile_not_found")
		s.PutProfile("acme", echo)
		s.Do("PUT", over, first.YAML).WantProblem(409, "document_changed")
	})
}
