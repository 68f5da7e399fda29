package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"bulkhead/gateway"
	"bulkhead/internal/spawn"
)

const byteOrderMark = "\ufeff"

// input is standard input, read so that a signal can end the wait.
type input struct {
	source   io.Reader
	lines    *bufio.Scanner
	terminal bool
}

func newInput(source io.Reader) *input {
	lines := bufio.NewScanner(source)
	lines.Buffer(nil, gateway.MaxTextBytes+len("\r\n"))
	return &input{source: source, lines: lines, terminal: isTerminal(source)}
}

type reading struct {
	text string
	err  error
}

// startReading runs a read that nothing can cancel. Its owner is never stopped, since that would
// wait for the user; the end of the process ends it.
func startReading(ctx context.Context, read func() (string, error)) <-chan reading {
	done := make(chan reading, 1)
	err := spawn.Go(spawn.NewGroup(ctx, nil).Attach(ctx), "cli.input", func(context.Context) {
		text, err := read()
		done <- reading{text, err}
	})
	if err != nil {
		done <- reading{err: err}
	}
	return done
}

func awaitReading(ctx context.Context, read func() (string, error)) (string, error) {
	select {
	case got := <-startReading(ctx, read):
		return got.text, got.err
	case <-ctx.Done():
		return "", errInterrupted
	}
}

// nextLine blocks, and returns io.EOF after the last line.
func (in *input) nextLine() (string, error) {
	switch {
	case in.lines.Scan():
		return strings.TrimPrefix(in.lines.Text(), byteOrderMark), nil
	case errors.Is(in.lines.Err(), bufio.ErrTooLong):
		return "", fmt.Errorf("a line of the input is over the limit of %d MiB; send it in parts", gateway.MaxTextBytes>>20)
	case in.lines.Err() != nil:
		return "", fmt.Errorf("cannot read the input: %w", in.lines.Err())
	}
	return "", io.EOF
}

func (v *invocation) ask(ctx context.Context, prompt string) (string, error) {
	v.prompt(prompt)
	answer, err := awaitReading(ctx, v.input.nextLine)
	if err != nil || !v.input.terminal { // no Enter was echoed
		v.prompt("\n")
	}
	return answer, err
}

// askHidden is ask without the echo.
func (v *invocation) askHidden(ctx context.Context, prompt string) (string, error) {
	if !v.input.terminal {
		return v.ask(ctx, prompt)
	}
	fd := int(v.input.source.(*os.File).Fd())
	before, err := term.MakeRaw(fd)
	if err != nil {
		return "", fmt.Errorf("cannot hide what is typed; pipe it in instead: %w", err)
	}
	v.prompt(prompt)
	answer, err := awaitReading(ctx, func() (string, error) {
		return term.NewTerminal(struct {
			io.Reader
			io.Writer
		}{v.input.source, io.Discard}, "").ReadPassword("")
	})
	restoreErr := term.Restore(fd, before)
	v.prompt("\n")
	if errors.Is(err, io.EOF) { // a raw terminal's Ctrl-C too
		err = errInterrupted
	}
	return answer, errors.Join(err, restoreErr)
}

// readFile returns the bytes of a file, or of standard input for "-".
func (in *input) readFile(ctx context.Context, path string, limit int) ([]byte, error) {
	text, err := awaitReading(ctx, func() (string, error) {
		source := in.source
		if path != "-" {
			file, err := os.Open(path) // which waits, for a named pipe
			if err != nil {
				return "", err
			}
			defer file.Close()
			source = file
		}
		data, err := io.ReadAll(io.LimitReader(source, int64(limit)+1))
		return string(data), err
	})
	if cause, ok := errors.AsType[*os.PathError](err); ok {
		return nil, fmt.Errorf("cannot read %s: %w", fileLabel(path), cause.Err)
	}
	if len(text) > limit {
		return nil, fmt.Errorf("%s is over the limit of %d KiB", fileLabel(path), limit>>10)
	}
	return []byte(text), err
}

func fileLabel(path string) string {
	if path == "-" {
		return "<stdin>"
	}
	return path
}
