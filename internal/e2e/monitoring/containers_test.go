package monitoring

import (
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"bulkhead/internal/e2e"
)

const (
	dataFolder = "/var/lib/bulkhead"
	exitLimit  = 10 * time.Second // after SIGTERM, with the default drain
)

// stage has the arguments of each instruction of a Dockerfile's stage, those that it inherits first.
type stage map[string][]string

func (s stage) last(instruction string) string {
	if all := s[instruction]; len(all) > 0 {
		return all[len(all)-1]
	}
	return ""
}

// stages returns them by name, and the default one also under "".
func stages(t *testing.T) map[string]stage {
	all := map[string]stage{}
	for line := range strings.Lines(strings.ReplaceAll(source(t, "Dockerfile"), "\\\n", "")) {
		words := strings.Fields(line)
		switch {
		case len(words) == 0 || words[0][0] == '#':
		case words[0] == "FROM" && len(words) >= 4:
			made := stage{}
			for instruction, args := range all[words[len(words)-3]] {
				made[instruction] = slices.Clone(args)
			}
			all[""], all[words[len(words)-1]] = made, made
		case slices.Contains(strings.Fields("ARG CMD COPY ENTRYPOINT ENV EXPOSE HEALTHCHECK RUN USER VOLUME WORKDIR"), words[0]):
			all[""][words[0]] = append(all[""][words[0]], strings.Join(words[1:], " "))
		default:
			t.Fatalf("the Dockerfile has an unknown instruction: %s", line)
		}
	}
	return all
}

func TestImagesRunTheServerAsAPlainUser(t *testing.T) {
	t.Parallel()
	all := stages(t)
	for _, name := range []string{"", "server", "chromium"} {
		s := all[name]
		commands := strings.Fields(strings.Join(s["RUN"], " "))
		installs := func(programs ...string) bool {
			return !slices.ContainsFunc(programs, func(p string) bool { return !slices.Contains(commands, p) })
		}
		holds(t, "the image "+name, map[string]bool{
			"its user is a number, and not root":  s.last("USER") == "10001:10001",
			"it copies what was built":            s.last("COPY") == "--from=build /out/bulkhead /usr/local/bin/" && strings.Contains(all["build"].last("RUN"), "-o /out/bulkhead ./cmd/bulkhead"),
			"it serves, with no shell in between": s.last("ENTRYPOINT") == `["tini", "--", "bulkhead"]` && s.last("CMD") == `["serve"]`,
			"its data is on a volume":             s.last("VOLUME") == dataFolder && slices.Contains(strings.Fields(s.last("ENV")), "BULKHEAD_DATA="+dataFolder),
			"it listens on the port it exposes":   slices.Contains(strings.Fields(s.last("ENV")), "BULKHEAD_LISTEN=0.0.0.0:"+s.last("EXPOSE")),
			"it has its programs":                 installs("ca-certificates", "tini", "curl", "bubblewrap"),
			"it has Chromium only if it says so":  installs("chromium") == (name == "chromium"),
			"it has a health check":               s.last("HEALTHCHECK") != "",
		})
	}
}

func TestBuildContextHasTheSourcesAndNoSecrets(t *testing.T) {
	t.Parallel()
	patterns := submatches(`(?m)^([^#\n].*)$`, source(t, ".dockerignore"))
	ignored := func(file string) bool {
		return slices.ContainsFunc(patterns, func(p string) bool {
			return doublestar.MatchUnvalidated(p+"/**", file) || doublestar.MatchUnvalidated(p, file)
		})
	}
	for _, file := range strings.Fields(run(t, "git", "-C", root, "ls-files")) {
		holds(t, file, map[string]bool{"the build sees it": !ignored(file)})
	}
	for _, file := range []string{"deploy/compose/secrets/master_key", "data/master.key", ".env"} {
		holds(t, file, map[string]bool{"the build does not see it": ignored(file)})
	}
}

func TestHealthChecksFollowTheServer(t *testing.T) {
	t.Parallel()
	need(t, "curl", "curl")
	s := e2e.New(t, "").Start()
	_, command, _ := strings.Cut(stages(t)[""].last("HEALTHCHECK"), " CMD ")
	healthy := func() bool {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", command)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "BULKHEAD_LISTEN=" + strings.TrimPrefix(s.URL, "http://")}
		return cmd.Run() == nil
	}
	holds(t, command, map[string]bool{"it passes while the server runs": healthy()})
	c := deployment(t).Spec.Template.Spec.Containers[0]
	for _, p := range []probe{c.StartupProbe, c.LivenessProbe, c.ReadinessProbe} {
		s.As("").Do(http.MethodGet, p.HTTPGet.Path, nil).Want(http.StatusOK)
	}
	s.Stop()
	holds(t, command, map[string]bool{"it fails afterwards": !healthy()})
}

func TestFlagsAndVariablesThatAreNamedExist(t *testing.T) {
	t.Parallel()
	help := e2e.Exec(t, nil, "", "serve", "--help").Stdout
	flags := submatches(`(?m)^ +(?:-\w, )?(--[a-z-]+)`, help)
	variables := append(submatches(`(BULKHEAD_\w+)`, help), "BULKHEAD_MASTER_KEY_FILE", "BULKHEAD_ADMIN_TOKEN_FILE")
	for _, flag := range flags {
		variables = append(variables, "BULKHEAD_"+strings.ToUpper(strings.ReplaceAll(flag[2:], "-", "_")))
	}
	for _, file := range slices.Concat(sources(t, "deploy/*/*.yaml"), sources(t, "deploy/*/*.service"), []string{"Dockerfile", "docs/deployment.md"}) {
		text := source(t, file)
		for _, name := range submatches(`\b(BULKHEAD_[A-Z_]+)`, text) {
			holds(t, file, map[string]bool{"serve reads " + name: slices.Contains(variables, name)})
		}
		for _, flag := range submatches(`(--[a-z-]+)`, strings.Join(submatches("\\bserve\\b([^`\n]*)", text), " ")) {
			holds(t, file, map[string]bool{"serve takes " + flag: slices.Contains(flags, flag)})
		}
	}
}

// composeFolder is a copy of deploy/compose in which make-secrets has run.
func composeFolder(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "deploy", "compose")
	e2e.Must(t, os.MkdirAll(dir, 0o700))
	for _, file := range append(sources(t, "deploy/compose/*.yaml"), "deploy/compose/make-secrets") {
		write(t, dir, path.Base(file), source(t, file))
	}
	run(t, "sh", dir+"/make-secrets")
	return dir
}

func TestComposeAcceptsItsFiles(t *testing.T) {
	t.Parallel()
	program, verb := "docker", []string{"compose"}
	if exec.CommandContext(t.Context(), program, "compose", "version").Run() != nil {
		program, verb = need(t, "compose", "docker-compose"), nil
	}
	dir := composeFolder(t)
	for _, files := range [][]string{{"compose.yaml"}, {"compose.yaml", "browser.yaml"}, {"cluster.yaml"}} {
		args := slices.Clone(verb)
		for _, file := range files {
			args = append(args, "-f", filepath.Join(dir, file))
		}
		run(t, program, append(args, "config", "--quiet")...)
	}
}

type composeFile struct {
	Services map[string]struct {
		Build                   struct{ Target string }
		Environment             map[string]string
		Secrets, Ports, Volumes []string
		Grace                   time.Duration `yaml:"stop_grace_period"`
	}
	Secrets map[string]struct{ File string }
}

func TestComposeServicesHaveWhatTheyNeed(t *testing.T) {
	t.Parallel()
	dir, targets := composeFolder(t), stages(t)
	for _, file := range []string{"compose.yaml", "cluster.yaml"} {
		c, nodes := decode[composeFile](t, "deploy/compose/"+file), 0
		for name, service := range c.Services {
			claims := map[string]bool{"its ports are on loopback": !slices.ContainsFunc(service.Ports, func(p string) bool { return !strings.HasPrefix(p, "127.0.0.1:") })}
			for variable, value := range service.Environment {
				secret, isFile := strings.CutPrefix(value, "/run/secrets/")
				claims["it is given the secret in "+variable] = !isFile || slices.Contains(service.Secrets, secret)
				claims[variable+" holds no secret"] = isFile || !regexp.MustCompile(`PASS|KEY|TOKEN|://\w+:\w+@`).MatchString(variable+value)
			}
			for _, secret := range service.Secrets {
				info, err := os.Stat(filepath.Join(dir, c.Secrets[secret].File))
				claims["make-secrets makes "+secret+" for any user to read"] = err == nil && info.Mode() == 0o644
			}
			if service.Build.Target != "" {
				nodes++
				claims["its target exists"] = targets[service.Build.Target] != nil
				claims["it has the time to drain"] = service.Grace > exitLimit
				if file == "cluster.yaml" {
					claims["it shares the workspaces"] = slices.Contains(service.Volumes, "workspaces:"+dataFolder+"/workspaces")
					claims["it is scraped"] = strings.Contains(source(t, "deploy/prometheus/prometheus.yml"), `"`+name+":"+targets[""].last("EXPOSE")+`"`)
				}
			}
			holds(t, file+", "+name, claims)
		}
		holds(t, file, map[string]bool{"it has its nodes": nodes == map[string]int{"compose.yaml": 1, "cluster.yaml": 2}[file]})
	}
}

func TestServerStartsOnTheSecretsMadeForCompose(t *testing.T) {
	t.Parallel()
	dir, s := composeFolder(t), e2e.New(t, "")
	token, err := os.ReadFile(dir + "/secrets/admin_token")
	e2e.Must(t, err)
	run(t, "sh", dir+"/make-secrets") // which must replace nothing
	s.Env = nil
	for variable, value := range decode[composeFile](t, "deploy/compose/compose.yaml").Services["bulkhead"].Environment {
		s.Env = append(s.Env, variable+"="+strings.Replace(value, "/run", dir, 1))
	}
	s.Start().As(strings.TrimSpace(string(token))).PutProfile("acme", echo)
	info, err := os.Stat(dir + "/secrets")
	e2e.Must(t, err)
	_, err = os.Stat(filepath.Join(s.Data, "master.key"))
	holds(t, "the secrets", map[string]bool{"their folder is private": info.Mode().Perm() == 0o700, "the key is not beside the database": os.IsNotExist(err)})
}
