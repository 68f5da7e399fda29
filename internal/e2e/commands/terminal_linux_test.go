package commands

import (
	"fmt"
	"io"
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
)

// onTerminal runs a verb on a pseudo-terminal, whose screen is the process's out.
func (f folder) onTerminal(args ...string) (_ *process, echoes func() bool) {
	t := f.t
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	must(err)
	must(unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	must(err)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	must(err)
	t.Cleanup(func() { _, _ = tty.Close(), keyboard.Close() })
	p := &process{Cmd: e2e.Command(t.Context(), f.Env, append(args, "--data", f.Data)...), t: t, in: keyboard}
	p.Stdin, p.Stdout, p.Stderr, p.SysProcAttr = tty, tty, tty, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	go func() { _, _ = io.Copy(&p.out, keyboard) }()
	return p.begin(), func() bool {
		state, err := unix.IoctlGetTermios(int(keyboard.Fd()), unix.TCGETS)
		must(err)
		return state.Lflag&unix.ECHO != 0
	}
}

func (p *process) answer(prompt, keys string) {
	p.t.Helper()
	p.out.await(p.t, prompt)
	p.enter(keys)
}

func TestInitOnATerminalHidesTheKeyAndAsksAgain(t *testing.T) {
	f := idle(t)
	f.apply("name: assistant\nmodel: {provider: echo}")
	fake := model.Start(t, needsRightKey)
	p, _ := f.onTerminal("init", "--base-url", fake.URL)
	p.answer("Profile name", "\r")
	p.answer("already exists", "My Bot\r")
	p.answer("lower-case", "acme\r")
	p.answer("Provider:", "1\r")
	p.answer("Model (such as", "m\r")
	p.answer("API key", rightKey+"\r")
	p.answer("Bot token", "\r")
	p.answer("\n> ", "hello\r")
	p.answer("re: hello\r\n> ", "\x04")
	p.exits(0).omits(rightKey)
}

func TestInterruptAtAHiddenPromptRestoresTheTerminal(t *testing.T) {
	f := idle(t)
	p, echoes := f.onTerminal("init", "--name", "acme", "--provider", "echo")
	p.out.await(t, "Bot token")
	if echoes() {
		t.Error("the prompt is not hidden")
	}
	p.enter("12\x03")
	if p.exits(1); !echoes() {
		t.Error("the echo was left off")
	}
	f.ok("profile list").is("")
}

func TestSecretSetAndProfileDeleteAskOnATerminal(t *testing.T) {
	f := served(t)
	fake := f.withModel(answerOK)
	p, _ := f.onTerminal("secret", "set", "acme", "MODEL_KEY")
	p.answer("hidden", rightKey+"\r")
	p.out.await(t, "MODEL_KEY: set")
	p.exits(0).omits(rightKey)
	f.wantKey(fake, rightKey)

	p, _ = f.onTerminal("profile", "delete", "acme")
	p.answer("[y/N]", "\r")
	p.exits(1)
	f.ok("profile list").prints("acme")
	p, _ = f.onTerminal("profile", "delete", "acme")
	p.answer("[y/N]", "y\r")
	p.exits(0)
	f.ok("profile list").is("")
}
