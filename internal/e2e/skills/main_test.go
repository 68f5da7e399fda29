package skills_test

import (
	"net/http"
	"os"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

func TestSkills(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		fake := model.Start(t, e2e.Obey)
		s.Start()
		for name, test := range map[string]func(*testing.T, place){
			"a skill comes back as it was put":           putAndGet,
			"delete archives and any version comes back": archiveAndRestore,
			"bad input is refused and stores nothing":    badInput,
			"only a profile's owners reach its skills":   roles,
			"the index is in the prompt":                 indexAndView,
			"the agent manages skills":                   manage,
			"a wrong call says what to do":               wrongCalls,
			"members only read":                          members,
			"parallel edits are all kept":                parallelEdits,
			"a secret is not saved":                      secretsStayOut,
			"a template shares read-only":                templateShares,
			"only a live template shares":                onlyTemplatesShare,
		} {
			t.Run(name, func(t *testing.T) { test(t, place{e2e.NewClient(t, s.URL, e2e.AdminToken), fake, t}) })
		}
	})
}

// place is a running server as one test sees it.
type place struct {
	*e2e.Client
	fake *model.Server
	t    *testing.T
}

type skill struct {
	Name, Description, State, Origin, Template, Outcome, Action, Author string
	Version, Uses                                                       int
	AbsorbedInto                                                        string    `json:"absorbed_into"`
	LastUsedAt                                                          time.Time `json:"last_used_at"`
	Files, Modes                                                        map[string]string
	BinaryFiles                                                         map[string][]byte `json:"binary_files"`
}

func text(name, description, body string) string {
	return "---\nname: " + name + "\ndescription: " + description + "\n---\n" + body + "\n"
}

func at(profile string, rest ...string) string {
	return e2e.ProfilePath(profile, append([]string{"skills"}, rest...)...)
}

func (p place) profile(name, settings string) { p.PutProfile(name, e2e.ModelAt(p.fake)+settings) }

// put stores a skill with further files, given as pairs of a path and a content.
func (p place) put(profile, name, description, body string, pairs ...string) skill {
	p.t.Helper()
	files := map[string]string{"SKILL.md": text(name, description, body)}
	for i := 0; i < len(pairs); i += 2 {
		files[pairs[i]] = pairs[i+1]
	}
	return e2e.Decode[skill](p.Do(http.MethodPut, at(profile, name), e2e.Args{"files": files}).Want(http.StatusOK))
}

func (p place) get(profile string, rest ...string) skill {
	p.t.Helper()
	return e2e.Decode[skill](p.Do(http.MethodGet, at(profile, rest...), nil).Want(http.StatusOK))
}

func (p place) view(profile, name string) string {
	p.t.Helper()
	return p.Use(profile, "s", "skill_view", e2e.Args{"name": name})
}

// request returns what the model gets for a plain message.
func (p place) request(as *e2e.Client, profile string) model.Request {
	p.t.Helper()
	as.Ask(profile, "plain", "hello")
	all := p.fake.Requests()
	return all[len(all)-1]
}
