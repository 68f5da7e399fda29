package terminal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"bulkhead/internal/excerpt"
	"bulkhead/internal/sandbox"
	"bulkhead/internal/spawn"
	"bulkhead/internal/tools"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

const (
	maxCommandBytes  = 1 << 20
	maxArgumentBytes = 120 << 10 // Linux allows 128 KiB
)

// job is one command.
type job struct {
	command    sandbox.Command
	notes      string           // for the end of its first result
	passed     secrets.Scrubber // the values that it was given, which a profile forgets once they are replaced
	release    func()           // lets go of its copy of the skills
	background bool
	input      inputLog
	output     capture
	process    *sandbox.Process
}

func findShell() string {
	for _, path := range []string{"/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash"} {
		if _, err := os.Stat(path); err == nil {
			return "bash"
		}
	}
	return "sh"
}

// shellArgs hands a script that is too long for one argument to the shell in pieces.
func shellArgs(program, script string) []string {
	if len(script) <= maxArgumentBytes {
		return []string{program, "-c", "--", script}
	}
	var pieces []string
	var joined strings.Builder
	for script != "" {
		end := excerpt.Boundary(script, maxArgumentBytes)
		pieces, script = append(pieces, script[:end]), script[end:]
		fmt.Fprintf(&joined, "${%d}", len(pieces))
	}
	return append([]string{program, "-c", `eval "set --; ` + joined.String() + `"`, program}, pieces...)
}

func (s *shell) prepare(ctx context.Context, who caller, r request) (*job, error) {
	if strings.TrimSpace(r.Command) == "" {
		return nil, tools.Refuse("not run: give a command")
	}
	if len(r.Command) > maxCommandBytes {
		return nil, tools.Refuse("not run: the command has %d bytes, and the limit is %d; put long text in files", len(r.Command), maxCommandBytes)
	}
	j := &job{background: r.Background, input: inputLog{script: r.script()}}
	j.command = sandbox.Command{
		Args: shellArgs(s.program, r.Command), Env: map[string]string{}, Dir: r.Workdir, Area: who.area,
		Stdin: r.Background, Stdout: &j.output, Stderr: &j.output,
	}
	who.nameAuthor(profiles.NameIn(ctx), j.command.Env)
	if who.isOwner {
		if err := s.passSecrets(ctx, who, j); err != nil {
			return nil, err
		}
	}
	// The skills stay as they are for as long as the context that asked for them, and a command may outlive its call.
	lease := spawn.NewGroup(ctx, nil)
	j.release = func() { lease.Stop(nil) }
	shared, found, err := s.Skills.Folder(lease.Context(ctx))
	if err != nil {
		j.release()
		return nil, err
	}
	// It is never empty, since the check for approval takes it for a folder.
	if j.command.Env["SKILLS_DIR"] = "/no-skills"; found {
		j.command.Shared, j.command.Env["SKILLS_DIR"] = []sandbox.Shared{shared}, s.Sandbox.PathOf(ctx, shared)
	}
	return j, nil
}

// passSecrets lets a command run without one that is missing, since most commands need none.
func (s *shell) passSecrets(ctx context.Context, who caller, j *job) error {
	for _, name := range who.settings.PassSecrets {
		if grant, granted := who.settings.SecretSources[name]; granted && !grant.Pass {
			j.notes += fmt.Sprintf("\n[$%s was not set: its grant under secret_sources needs pass: true]", name)
			continue
		}
		switch value, err := s.Secrets.Get(ctx, name); {
		case errors.Is(err, secrets.ErrNotSet):
			j.notes += fmt.Sprintf("\n[%v]", err)
		case err != nil:
			return err
		default:
			j.command.Env[name] = value.Reveal()
			j.passed.Add(value)
		}
	}
	return nil
}

// await reports whether the command ended before ctx did and in time.
func (j *job) await(ctx context.Context, patience time.Duration) bool {
	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case <-j.process.Done():
	case <-timer.C:
	case <-ctx.Done():
	}
	return j.ended()
}

func (j *job) ended() bool {
	select {
	case <-j.process.Done():
		return true
	default:
		return false
	}
}

// read returns the output since the last read, as whole lines.
func (s *shell) read(ctx context.Context, j *job, ended bool) (string, error) {
	scrubber, err := s.Secrets.Scrubber(ctx)
	if err != nil {
		return "", err
	}
	text, cut := j.output.take(ended, scrubber, &j.passed)
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	if cut > 0 { // said again at the end, since a preview leaves out the middle
		note := fmt.Sprintf("[%d bytes were cut from the middle of this output and saved nowhere; to keep it all, redirect it to a file]", cut)
		if j.background {
			text += note + "\n"
		} else {
			j.notes += "\n" + note
		}
	}
	return text, nil
}

func (j *job) ending() (text string, failed bool) {
	exit := j.process.Wait()
	if exit.Reason != "" {
		return fmt.Sprintf("[ended by the sandbox, with exit code %d: %s]", exit.Code, exit.Reason), true
	}
	text = fmt.Sprintf("[exit code %d]", exit.Code)
	if exit.Leftovers {
		text += "\n[It left processes running, which were ended with it. To keep one, make it a command of its own, with background set and without & or nohup]"
	}
	return text, exit.Code != 0
}
