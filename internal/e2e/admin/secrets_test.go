package admin_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
)

func granted(source string) string { return "secret_sources: {MODEL_KEY: {" + source + "}}\n" }

func TestSecretsAreWriteOnly(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		values := []string{"the-stored-value", "the-shared-value", "the-imported-value"}
		st := setStage(s.Start(), "acme")
		s.PutProfile("acme", echo+granted("shared: KEY"))
		s.SetSecret("acme", "KEY", values[0])
		s.Do("PUT", "/api/v1/secrets/KEY", secret(values[1])).Want(204)
		seen := s.Do("POST", at("acme", "secrets"), "export OTHER="+values[2]).Want(200, `"imported":["OTHER"]`).Body
		s.Do("GET", at("acme", "secrets"), nil).Want(200, `"KEY"`, `"OTHER"`)
		for route := range roleTable() {
			if method, path := st.request(route); method == "GET" || strings.Contains(path, "/secrets/") {
				seen += s.Do("GET", path, nil).Body
			}
		}
		seen += traces(t, s)
		for _, value := range values {
			lacks(t, "the answers and the server's traces", seen, value, base64.RawStdEncoding.EncodeToString([]byte(value)))
		}
	})
}

func TestProfileWaitsForItsKeyAndTakesEachRotation(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		models, file := startModel(t), filepath.Join(t.TempDir(), "key")
		s.Start()
		// A route's body, or with no route the file's.
		put := func(route, value string) {
			if route == "" {
				writeFile(t, file, value+"\r\n")
			} else {
				s.Do("PUT", route, secret(value)).Want(204)
			}
		}
		sources := []struct{ name, grant, route string }{
			{"stored", "", at("stored", "secrets", "MODEL_KEY")},
			{"shared", granted("shared: TEAM_KEY"), "/api/v1/secrets/TEAM_KEY"},
			{"file", granted("file: " + file), ""},
		}
		for _, c := range sources {
			s.PutProfile(c.name, keyed(models)+c.grant)
			e2e.Equal(t, c.name+"'s state", s.Status(c.name).State, "not_ready")
			s.Send(c.name, "s", "", "hello").WantProblem(409, "profile_not_ready", `"missing":["MODEL_KEY"]`)
			for _, value := range []string{c.name + "-first-key", c.name + `-"second"\$key=`} {
				put(c.route, value)
				e2e.Equal(t, c.name+"'s key", requestOf(t, s, models, c.name).Key, value)
			}
		}
		s.SetSecret("stored", "MODEL_KEY", " pasted-with-a-line-end\n")
		e2e.Equal(t, "a pasted key", requestOf(t, s, models, "stored").Key, "pasted-with-a-line-end")
		s.SetSecret("stored", "MODEL_KEY", `stored-"second"\$key=`)
		s.Kill()
		s.Start()
		for _, c := range sources {
			e2e.Equal(t, c.name+"'s key after a restart", requestOf(t, s, models, c.name).Key, c.name+`-"second"\$key=`)
			if c.route == "" {
				e2e.Must(t, os.Remove(file))
			} else {
				s.Do("DELETE", c.route, nil).Want(204)
			}
			s.Send(c.name, "s", "", "hello").WantProblem(409, "profile_not_ready")
		}
	})
}

func TestEachRequestGoesToItsOwnModelWithItsOwnKey(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		const turns = 50
		common, release := startGatedModel(t)
		apart, releaseApart := startGatedModel(t)
		s.Env = append(s.Env, "MODEL_KEY=key-of-the-server")
		s.Start()
		names := []string{"a", "b", "c"}
		for i, document := range []string{keyed(common), keyed(apart), keyed(common)} {
			s.PutProfile(names[i], document)
			s.SetSecret(names[i], "MODEL_KEY", "key-of-profile-"+names[i])
		}
		for i := range turns {
			s.Send(names[i%3], fmt.Sprint("s", i%7), fmt.Sprint(i), "slow "+names[i%3]).Want(202)
		}
		close(release)
		close(releaseApart)
		for i := range turns {
			s.SendAndWait(names[i%3], fmt.Sprint("s", i%7), fmt.Sprint(i), "again").Want(200, "re: slow "+names[i%3])
		}
		e2e.Equal(t, "requests", len(common.Requests())+len(apart.Requests()), turns)
		for _, r := range append(common.Requests(), apart.Requests()...) {
			e2e.Equal(t, "the key", r.Key, "key-of-profile-"+strings.TrimPrefix(r.LastUser(), "slow "))
			lacks(t, "a request's body", string(r.Body), "key-of-")
		}
		for _, r := range apart.Requests() {
			e2e.Equal(t, "at b's address", r.LastUser(), "slow b")
		}
		for _, r := range common.Requests() {
			lacks(t, "at the others' address", string(r.Body), "slow b")
		}
	})
}

func TestVariableReachesOnlyTheProfileThatIsGrantedIt(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		models := startModel(t)
		s.Env = append(s.Env, "MODEL_KEY=key-in-the-environment")
		s.Start().Do("PUT", "/api/v1/secrets/MODEL_KEY", secret("the-shared-key")).Want(204)
		s.PutProfile("alpha", keyed(models)+granted("env: MODEL_KEY"))
		s.PutProfile("beta", keyed(models))
		s.Do("POST", at("beta", "check"), nil).Want(200, `"ok":false`, "beta", "MODEL_KEY")
		s.Send("beta", "s", "", "hello").WantProblem(409, "profile_not_ready", "beta", "MODEL_KEY")
		e2e.Equal(t, "model calls", len(models.Requests()), 0)

		s.SetSecret("alpha", "MODEL_KEY", "the-stored-key")
		e2e.Equal(t, "the key with a grant", requestOf(t, s, models, "alpha").Key, "key-in-the-environment")
		s.PutProfile("alpha", keyed(models)+granted("env: UNSET"))
		s.Send("alpha", "s", "", "hello").WantProblem(409, "profile_not_ready", "UNSET")
		s.PutProfile("alpha", keyed(models))
		e2e.Equal(t, "the key without one", requestOf(t, s, models, "alpha").Key, "the-stored-key")
	})
}

func TestServersOwnKeysCannotBeGranted(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		models, dir := startModel(t), t.TempDir()
		keyFile := tempFile(t, e2e.MasterKey+"\n")
		link, later := filepath.Join(dir, "link"), filepath.Join(dir, "later")
		e2e.Must(t, os.Symlink(keyFile, link))
		s.Env = append(withoutKeys(s.Env), "BULKHEAD_MASTER_KEY_FILE="+keyFile, "BULKHEAD_ADMIN_TOKEN="+e2e.AdminToken,
			"KEY_ALIAS="+e2e.MasterKey, "TOKEN_ALIAS=Bearer "+e2e.AdminToken, "DATABASE_ALIAS="+s.Database)
		s.Start()
		sources := []string{
			"env: BULKHEAD_MASTER_KEY", "env: BULKHEAD_MASTER_KEY_FILE", "env: BULKHEAD_ADMIN_TOKEN", "env: BULKHEAD_DATABASE", "env: KEY_ALIAS", "env: TOKEN_ALIAS",
			"file: " + keyFile, "file: " + link, "file: " + tempFile(t, "KEY="+e2e.MasterKey), "file: " + filepath.Join(s.Data, "server.json"),
		}
		if s.Database != "" {
			sources = append(sources, "env: DATABASE_ALIAS")
		} else {
			sources = append(sources, "file: "+filepath.Join(s.Data, "bulkhead.db"))
		}
		for _, source := range sources {
			answer := s.Do("PUT", at("acme"), keyed(models)+granted(source))
			e2e.Equal(t, source, answer.Status, 422)
			holds(t, source, answer.Body, "secret_sources.MODEL_KEY")
			lacks(t, source, answer.Body, e2e.MasterKey, e2e.AdminToken)
		}

		s.PutProfile("acme", keyed(models)+granted("file: "+later))
		e2e.Must(t, os.Symlink(keyFile, later))
		s.Send("acme", "s", "", "hello").WantProblem(409, "profile_not_ready", "server's own")
		e2e.Equal(t, "model calls", len(models.Requests()), 0)
	})
}
