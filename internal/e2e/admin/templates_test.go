package admin_test

import (
	"fmt"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

// apply returns each document's outcome, as "name:outcome ...".
func apply(s *e2e.Server, documents ...string) string {
	var outcomes []string
	for _, result := range e2e.Items[struct{ Name, Outcome string }](s.Do("POST", "/api/v1/apply", strings.Join(documents, "\n---\n"))) {
		outcomes = append(outcomes, result.Name+":"+result.Outcome)
	}
	return strings.Join(outcomes, " ")
}

// effective returns a profile's settings by path, each as "VALUE from SOURCE".
func effective(s *e2e.Server, profile string) map[string]string {
	values := map[string]string{}
	for _, v := range e2e.Items[struct {
		Path, Source string
		Value        any
	}](s.Do("GET", at(profile, "effective"), nil)) {
		values[v.Path] = fmt.Sprint(v.Value, " from ", v.Source)
	}
	return values
}

func TestTemplateChangeReachesItsHeirsUnlessItBreaksOne(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		models := startModel(t)
		base := "name: base\ntemplate: true\n"
		e2e.Equal(t, "heirs first", apply(s.Start(), "name: acme\nextends: shop\nmodel: {name: own}", "name: shop\ntemplate: true\nextends: base\nmax_steps: 7", base+on(models)+"soul: the first soul"),
			"acme:created shop:created base:created")
		request := requestOf(t, s, models, "acme")
		e2e.Equal(t, "the model", request.Model, "own")
		holds(t, "the prompt", request.System, "the first soul")
		values := effective(s, "acme")
		for path, want := range map[string]string{"model.name": "own from acme", "max_steps": "7 from shop", "soul": "the first soul from base", "timezone": "UTC from default"} {
			e2e.Equal(t, path, values[path], want)
		}

		s.PutProfile("base", base+on(models)+"soul: the second soul")
		holds(t, "the prompt", requestOf(t, s, models, "acme").System, "the second soul")

		s.Do("PUT", at("base"), base+"soul: the third soul").WantProblem(422, "invalid_document", "would break acme", "model.provider")
		s.Kill()
		holds(t, "the prompt", requestOf(t, s.Start(), models, "acme").System, "the second soul")

		e2e.Equal(t, "with its heir mended", apply(s, base+"soul: the third soul", "name: acme\nextends: shop\n"+on(models)), "base:updated acme:updated")
		holds(t, "the prompt", requestOf(t, s, models, "acme").System, "the third soul")

		s.Send("base", "s", "", "hello").WantProblem(409, "profile_is_template")
		s.Do("DELETE", at("shop"), nil).WantProblem(409, "template_in_use", "acme")
		for _, name := range []string{"acme", "shop", "base"} {
			s.Do("DELETE", at(name), nil).Want(204)
		}
	})
}

func TestCyclesAndMissingTemplatesAreRefused(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, "").Start()
	e2e.Equal(t, "a cycle in one file", apply(s, "name: a\nextends: b\n"+echo, "name: b\nextends: a\n"+echo, "name: c\nextends: a", "name: sound\n"+echo),
		"a:refused b:refused c:refused sound:created")
	s.Do("PUT", at("a"), "extends: a\n"+echo).WantProblem(422, "invalid_document", "cycle")
	s.Do("PUT", at("a"), "extends: ghost\n"+echo).WantProblem(422, "invalid_document", "ghost")
	s.PutProfile("heir", "extends: sound")
	s.Do("PUT", at("sound"), "extends: heir\n"+echo).WantProblem(422, "invalid_document", "cycle")
	holds(t, "the heir's reply", s.Ask("heir", "s", "hello"), "hello")
}

func TestSecretsGrantsAndChannelsAreNotInherited(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		models, platform := startModel(t), telegram.Start(t)
		s.Start().Do("PUT", "/api/v1/secrets/TEAM_KEY", secret("the-team-key")).Want(204)
		s.PutProfile("parent", keyed(models)+withBot(platform)+"secret_sources: {MODEL_KEY: {shared: TEAM_KEY}}")
		s.SetSecret("parent", "MODEL_KEY", "the-stored-key")
		s.PutProfile("heir", "extends: parent")
		e2e.Equal(t, "the parent's key", requestOf(t, s, models, "parent").Key, "the-team-key")
		e2e.Equal(t, "the parent's channels", len(s.Status("parent").Channels), 1)
		s.Send("heir", "s", "", "hello").WantProblem(409, "profile_not_ready", `"missing":["MODEL_KEY"]`)
		e2e.Equal(t, "the heir's channels", len(s.Status("heir").Channels), 0)
	})
}
