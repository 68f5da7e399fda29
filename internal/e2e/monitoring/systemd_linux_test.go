package monitoring

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
)

const unitFile = "deploy/systemd/bulkhead.service"

func serviceSettings(t *testing.T) map[string]string {
	_, section, _ := strings.Cut(source(t, unitFile), "[Service]\n")
	section, _, _ = strings.Cut(section, "\n[")
	settings := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^(\w+)=(.*)$`).FindAllStringSubmatch(section, -1) {
		settings[match[1]] = strings.TrimSpace(settings[match[1]] + " " + match[2])
	}
	return settings
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	t.Parallel()
	analyze, installed := need(t, "systemd", "systemd-analyze"), e2e.Command(t.Context(), nil).Path
	unit := write(t, t.TempDir(), "bulkhead.service", strings.NewReplacer("/usr/local/bin/bulkhead", installed, "/bin/kill", installed).Replace(source(t, unitFile)))
	e2e.Must(t, os.Chmod(unit, 0o644))
	// Without --recursive-errors it exits 0 on an unknown key, and a bad value is only ever printed.
	if out := run(t, analyze, "verify", "--recursive-errors=no", unit); strings.Contains(out, "bulkhead.service") {
		t.Error(out)
	}
	grace, err := time.ParseDuration(serviceSettings(t)["TimeoutStopSec"])
	holds(t, unitFile, map[string]bool{"it has the time to drain": err == nil && grace > exitLimit})
}

// systemCalls returns the numbers of those that systemd's names and groups stand for on this architecture.
func systemCalls(t *testing.T, names []string) (numbers []uint32) {
	dir := strings.TrimSpace(run(t, "go", "list", "-f", "{{.Dir}}", "golang.org/x/sys/unix"))
	table, err := os.ReadFile(filepath.Join(dir, "zsysnum_linux_"+runtime.GOARCH+".go"))
	e2e.Must(t, err)
	for _, name := range names {
		members := []string{name}
		if name[0] == '@' {
			members = submatches(`(?m)^ +(\w+)$`, run(t, need(t, "systemd", "systemd-analyze"), "syscall-filter", name))
		}
		for _, member := range members {
			for _, digits := range submatches(`\bSYS_`+strings.ToUpper(member)+` += (\d+)`, string(table)) {
				number, _ := strconv.Atoi(digits)
				numbers = append(numbers, uint32(number))
			}
		}
	}
	return numbers
}

// seccompFilter refuses the named calls, and sockets of any other family than those named.
func seccompFilter(t *testing.T, refused, families []string) *os.File {
	const callNumber, firstArgument = 0, 16
	allow := bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	program := []bpf.Instruction{bpf.LoadAbsolute{Off: callNumber, Size: 4}}
	for _, number := range systemCalls(t, refused) {
		program = append(program, bpf.JumpIf{Val: number, SkipFalse: 1}, bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)})
	}
	program = append(program, bpf.JumpIf{Val: unix.SYS_SOCKET, SkipTrue: 1}, allow, bpf.LoadAbsolute{Off: firstArgument, Size: 4})
	for _, name := range families {
		family := map[string]uint32{"AF_UNIX": unix.AF_UNIX, "AF_INET": unix.AF_INET, "AF_INET6": unix.AF_INET6, "AF_NETLINK": unix.AF_NETLINK}[name]
		program = append(program, bpf.JumpIf{Val: family, SkipFalse: 1}, allow)
	}
	raw, err := bpf.Assemble(append(program, bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.EAFNOSUPPORT)}))
	e2e.Must(t, err)
	data, err := binary.Append(nil, binary.NativeEndian, raw)
	e2e.Must(t, err)
	file, err := os.Open(write(t, t.TempDir(), "filter", string(data)))
	e2e.Must(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return file
}

// serveAsTheUnit starts a server under the unit's restrictions, which an outer bwrap and setpriv put in place
// as systemd would. Further mounts come after the unit's.
func serveAsTheUnit(t *testing.T, further ...string) *e2e.Client {
	bwrap := need(t, "bubblewrap", "bwrap")
	if os.Geteuid() != 0 {
		t.Skip("only root can restrict a process as systemd does")
	}
	const nobody, inside = 65534, "/tmp/service"
	args := []string{"--die-with-parent", "--cap-add", "ALL", "--ro-bind", "/", "/", "--bind", "/proc", "/proc", "--seccomp", "3"}
	var refused, families, dropped []string
	for key, value := range serviceSettings(t) {
		switch setting := key + "=" + value; {
		case setting == "ProtectSystem=strict", setting == "ProtectControlGroups=yes": // all is read-only already
		case setting == "ProtectHome=yes":
			args = append(args, "--perms", "0000", "--tmpfs", "/home", "--perms", "0000", "--tmpfs", "/root")
		case setting == "PrivateTmp=yes":
			args = append(args, "--perms", "1777", "--tmpfs", "/tmp", "--perms", "1777", "--tmpfs", "/var/tmp")
		case setting == "PrivateDevices=yes":
			args = append(args, "--dev", "/dev", "--remount-ro", "/dev")
		case setting == "PrivateIPC=yes":
			args = append(args, "--unshare-ipc")
		case setting == "NoNewPrivileges=yes":
			dropped = append(dropped, "--no-new-privs")
		case setting == "CapabilityBoundingSet=":
			dropped = append(dropped, "--bounding-set=-all", "--inh-caps=-all")
		case setting == "LockPersonality=yes": // this and the next are stricter than systemd's
			refused = append(refused, "personality")
		case setting == "RestrictRealtime=yes":
			refused = append(refused, "sched_setscheduler", "sched_setattr")
		case key == "SystemCallFilter" && value[0] == '~':
			refused = append(refused, strings.Fields(value[1:])...)
		case key == "RestrictAddressFamilies":
			families = strings.Fields(value)
		case regexp.MustCompile(`^(Type|User|Exec|StateDirectory|LoadCredential|Environment|Restart|Timeout|KillMode|OOMPolicy|MemoryMax|TasksMax|Limit|SystemCall(Arch|Error))`).MatchString(key):
		default:
			t.Fatalf("%s may break the sandbox, and this test does not imitate it", setting)
		}
	}
	data := t.TempDir()
	e2e.Must(t, os.Chown(data, nobody, nobody))
	server := e2e.Command(t.Context(), []string{"BULKHEAD_ADMIN_TOKEN=" + e2e.AdminToken, "PATH=/usr/local/bin:/usr/bin:/bin"})
	args = append(args, "--perms", "0755", "--dir", inside, "--bind", data, inside+"/data", "--ro-bind", server.Path, inside+"/bulkhead", "--chdir", "/")
	args = append(append(args, further...), "setpriv", fmt.Sprint("--reuid=", nobody), fmt.Sprint("--regid=", nobody), "--clear-groups", "--pdeathsig=KILL")
	cmd := exec.Command(bwrap, append(append(args, dropped...), inside+"/bulkhead", "serve", "--data", inside+"/data", "--listen", "127.0.0.1:0")...)
	cmd.Env, cmd.ExtraFiles = server.Env, []*os.File{seccompFilter(t, refused, families)}
	return e2e.NewClient(t, submatches(`(http://[^,]+),`, background(t, cmd, "listening on"))[0], e2e.AdminToken)
}

// useSandbox has a command write a file and reach a port through its proxy, and returns the kind of sandbox that it ran in.
func useSandbox(t *testing.T, c *e2e.Client, setting string) string {
	t.Helper()
	need(t, "curl", "curl")
	c.PutProfile(setting, e2e.ModelAt(model.Start(t, e2e.Obey))+
		fmt.Sprintf("approvals: never\ntoolsets: [terminal, browser]\nsandbox: %s\nnetwork: {allow_private: [%q]}", setting, strings.TrimPrefix(c.URL, "http://")))
	status := c.Status(setting).Sandbox
	result := c.Use(setting, "s", "terminal", e2e.Args{"command": `curl -s -o page -w 'status %{http_code}\n' ` + c.URL + "/healthz; test -s page && echo saved"})
	if !strings.Contains(result, "status 200\nsaved") {
		t.Fatalf("under %+v, a command gave: %s", status, result)
	}
	return status.Kind
}

// requireSandboxes skips a test unless both kinds work here with no restrictions.
func requireSandboxes(t *testing.T) {
	s := e2e.New(t, "")
	s.AsPlainUser().Start()
	for _, kind := range []string{"bubblewrap", "landlock"} {
		s.PutProfile(kind, echo+"sandbox: "+kind)
		if status := s.Status(kind).Sandbox; status.Kind != kind {
			lacks(t, kind, status.Reason)
		}
	}
}

func TestSandboxesWorkUnderRestrictions(t *testing.T) {
	t.Parallel()
	requireSandboxes(t)
	t.Run("those of the unit", func(t *testing.T) {
		t.Parallel()
		c := serveAsTheUnit(t)
		holds(t, unitFile, map[string]bool{"auto is bubblewrap": useSandbox(t, c, "auto") == "bubblewrap", "Landlock works": useSandbox(t, c, "landlock") == "landlock"})
		need(t, "chromium", "chromium")
		if page := c.Use("auto", "page", "browser_navigate", e2e.Args{"url": c.URL + "/api/v1/profiles"}); !strings.Contains(page, `401`) {
			t.Errorf("the browser gave: %s", page)
		}
		c.Do("DELETE", e2e.ProfilePath("auto"), nil).Want(204) // which ends the browser before its folder is removed
	})
	t.Run("a covered /proc, as in a container or with ProtectKernelTunables", func(t *testing.T) {
		t.Parallel()
		c := serveAsTheUnit(t, "--ro-bind", "/proc/sys", "/proc/sys")
		holds(t, "a covered /proc", map[string]bool{"auto is Landlock": useSandbox(t, c, "auto") == "landlock"})
	})
}
