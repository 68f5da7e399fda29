package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"bulkhead/internal/fault"
	"bulkhead/internal/sandbox"
	"bulkhead/internal/spawn"
)

const (
	closeGrace    = 2 * time.Second // for a server to end its session in good order
	maxNoiseBytes = 1 << 20         // of other output between two messages
)

// program is a server in the sandbox, as a transport for the SDK. The SDK's own would end at the
// first line that is not a message, and let a full pipe hold up a call past its timeout.
type program struct {
	process *sandbox.Process
	stdout  *io.PipeReader
	lines   *bufio.Reader
	output  tail // standard error, and what is not a message on standard output
	writes  chan write
	pace    func(message []byte)
	forget  func()
}

type write struct {
	data    []byte
	written chan int
}

// launch starts the command. It ends with owner at once, and with the connection after closeGrace.
func (c *connection) launch(owner context.Context) (*program, error) {
	area, err := c.server.Folders.Owners(owner)
	if err != nil {
		return nil, err
	}
	env := map[string]string{}
	maps.Copy(env, c.config.Env)
	for variable, secret := range c.config.EnvSecrets {
		env[variable] = c.config.values[secret].Reveal()
	}
	stdout, sink := io.Pipe()
	p := &program{stdout: stdout, lines: bufio.NewReader(stdout), writes: make(chan write), pace: c.pace}
	p.process, err = c.server.Sandbox.Start(owner, sandbox.Command{
		Args: append([]string{c.config.Command}, c.config.Args...), Env: env, Area: area, Stdin: true, Stdout: sink, Stderr: &p.output,
	})
	if f := fault.As(err); f != nil && f.Kind == fault.Invalid && strings.Contains(c.config.Command, " ") {
		return nil, problemf("%s. Note that command is the program alone; its arguments go in args", f.Message)
	}
	if err != nil {
		return nil, err
	}
	p.forget = spawn.OnEnd(c.life, func() { _ = p.Close() })
	err = errors.Join(
		spawn.Go(owner, "mcp.input", p.feed),
		spawn.Go(owner, "mcp.process", func(context.Context) { sink.CloseWithError(p.exit()) }))
	if err != nil {
		p.stop()
		return nil, err
	}
	return p, nil
}

// exit waits for the program to end, and says how it did.
func (p *program) exit() error {
	exit := p.process.Wait()
	return problem{text: cmp.Or(exit.Reason, fmt.Sprintf("it exited with status %d", exit.Code))}
}

// feed finishes each write that it begins, so that a caller who leaves does not leave half a message.
func (p *program) feed(ctx context.Context) {
	for {
		select {
		case w := <-p.writes:
			n, _ := p.process.Stdin.Write(w.data)
			w.written <- n
		case <-p.process.Done():
			return
		case <-ctx.Done():
			return
		}
	}
}

// Connect implements sdk.Transport.
func (p *program) Connect(context.Context) (sdk.Connection, error) { return p, nil }

// SessionID implements sdk.Connection.
func (p *program) SessionID() string { return "" }

// Write implements sdk.Connection.
func (p *program) Write(ctx context.Context, message jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	w := write{data: append(data, '\n'), written: make(chan int, 1)}
	select {
	case p.writes <- w:
		markDelivery(ctx, true)
	case <-p.process.Done():
		return p.exit()
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case n := <-w.written:
		if n == len(w.data) {
			return nil
		}
		markDelivery(ctx, n > 0)
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case <-p.process.Done():
		return p.exit()
	case <-ctx.Done():
	case <-time.After(closeGrace):
	}
	return problem{text: "it closed its input"}
}

// Read implements sdk.Connection. It passes over the banners and log lines that many servers print.
func (p *program) Read(context.Context) (jsonrpc.Message, error) {
	for skipped := 0; skipped <= maxNoiseBytes; {
		line, err := readLine(p.lines)
		if errors.Is(err, errTooLarge) {
			return nil, err
		}
		text := bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
		if bytes.HasPrefix(text, []byte("{")) {
			if message, invalid := jsonrpc.DecodeMessage(mend(text)); invalid == nil {
				p.pace(text)
				return message, nil
			}
		}
		_, _ = p.output.Write(line)
		if err != nil {
			return nil, err
		}
		if bytes.HasPrefix(text, []byte(`{"jsonrpc"`)) {
			return nil, problem{text: "it wrote a message that is not valid JSON-RPC"}
		}
		skipped += len(line)
	}
	return nil, problem{text: "it wrote over 1 MiB that is not MCP; check that command starts an MCP server on standard input and output"}
}

// Close implements sdk.Connection. It asks the program to exit, and does not wait.
func (p *program) Close() error {
	_ = p.process.Stdin.Close()
	return p.stdout.Close()
}

// stop returns once the program, if there is one, and its descendants are gone.
func (p *program) stop() {
	if p == nil {
		return
	}
	p.forget()
	_ = p.Close()
	select {
	case <-p.process.Done():
	case <-time.After(closeGrace):
	}
	p.process.Stop()
}
