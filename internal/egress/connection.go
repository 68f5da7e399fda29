package egress

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"math"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"bulkhead/internal/spawn"
)

const (
	// A thousand bots each hold connections open, and the headers of their answers are small.
	bufferBytes = 1 << 10
	// refusalWait is for the answer of a server that hung up before it had the whole request.
	refusalWait = 200 * time.Millisecond
	// A longer body can fill the socket's buffers, and so would never end at a server that refuses it unread.
	smallRequestBytes = 64 << 10
)

var errCutOff = errors.New("the request was broken off")

var requestBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 16<<10) }}

// connection carries one request at a time.
type connection struct {
	owner     context.Context // of the goroutine that sends a large request
	origin    string
	socket    *net.TCPConn
	stream    net.Conn         // the socket, or TLS over it
	limited   io.LimitedReader // bounds an answer's header
	answers   *bufio.Reader
	idleSince time.Time
	cutOff    atomic.Bool // while we break off a request ourselves
}

func newConnection(owner context.Context, origin string, socket *net.TCPConn, stream net.Conn) *connection {
	c := &connection{owner: owner, origin: origin, socket: socket, stream: stream, limited: io.LimitedReader{R: stream}}
	c.answers = bufio.NewReaderSize(&c.limited, bufferBytes)
	return c
}

// close sends no TLS alert, which could block.
func (c *connection) close() { _ = c.socket.Close() }

// isQuiet reports whether the server has neither sent anything nor hung up since its last answer.
func (c *connection) isQuiet() (quiet bool) {
	raw, err := c.socket.SyscallConn()
	return err == nil && raw.Read(func(fd uintptr) bool {
		_, err := syscall.Read(int(fd), make([]byte, 1)) //nolint:gosec // a descriptor
		quiet = errors.Is(err, syscall.EAGAIN)
		return true
	}) == nil && quiet
}

// exchange hands the connection to keep once the answer has been read to its end, and otherwise closes it.
func (c *connection) exchange(request *http.Request, keep func(*connection)) (*http.Response, error) {
	ctx := request.Context()
	detach := spawn.OnEnd(ctx, c.close)
	sent := c.startSending(request)
	response, err := c.receive(request)
	refused := err != nil || response.StatusCode >= http.StatusMultipleChoices
	unsent := c.endSending(sent, refused)
	if err != nil {
		detach()
		c.close()
		if unsent != nil && !errors.Is(unsent, errCutOff) {
			err = unsent
		}
		return nil, causeOr(ctx, err)
	}
	reusable := unsent == nil && !request.Close && !response.Close
	body := &answerBody{ctx: ctx, from: response.Body, release: func(whole bool) {
		if detach(); whole && reusable && ctx.Err() == nil && !c.hasLeftovers() {
			keep(c)
		} else {
			c.close()
		}
	}}
	if response.Body == http.NoBody {
		body.end(true)
	} else {
		response.Body = body
	}
	return response, nil
}

// startSending returns at once for a large request, so that an early answer can be read.
func (c *connection) startSending(request *http.Request) <-chan error {
	sent := make(chan error, 1)
	send := func(context.Context) {
		err := spawn.Try(func() error { return c.send(request) })
		if err != nil && c.cutOff.Load() {
			err = errCutOff
		} else if err != nil {
			_ = c.socket.SetReadDeadline(time.Now().Add(refusalWait))
		}
		sent <- err
	}
	small := !hasBody(request) || request.ContentLength > 0 && request.ContentLength <= smallRequestBytes
	if small || spawn.Go(c.owner, "egress.send", send) != nil {
		send(c.owner)
	}
	return sent
}

// endSending returns once the request's body is no longer in use.
func (c *connection) endSending(sent <-chan error, cutOff bool) error {
	if cutOff {
		c.cutOff.Store(true)
		defer c.cutOff.Store(false)
		_ = c.socket.SetWriteDeadline(time.Now())
		defer func() { _ = c.socket.SetWriteDeadline(time.Time{}) }()
	}
	return <-sent
}

func hasBody(request *http.Request) bool { return request.Body != nil && request.Body != http.NoBody }

// hasLeftovers reports whether bytes past the answer's end have been taken from the socket, where isQuiet would miss them.
func (c *connection) hasLeftovers() bool {
	_ = c.socket.SetReadDeadline(time.Now())
	_, err := c.answers.Peek(1)
	return c.socket.SetReadDeadline(time.Time{}) != nil || !errors.Is(err, os.ErrDeadlineExceeded)
}

func (c *connection) send(request *http.Request) error {
	if err := request.Context().Err(); err != nil {
		c.close()
	} else if trace := httptrace.ContextClientTrace(request.Context()); trace != nil && trace.GotConn != nil {
		trace.GotConn(httptrace.GotConnInfo{Conn: c.stream}) // from here on the request may arrive
	}
	buffer := requestBuffers.Get().(*bufio.Writer)
	defer requestBuffers.Put(buffer)
	buffer.Reset(struct{ io.Writer }{c.stream}) // without ReadFrom, so that a header and its body share a packet
	defer buffer.Reset(nil)
	plain := *request
	if plain.Header.Get("Accept-Encoding") == "" { // which would let the server pack its answer in any way
		plain.Header = http.Header{"Accept-Encoding": {"identity"}}
		maps.Copy(plain.Header, request.Header)
	}
	if err := plain.Write(buffer); err != nil {
		return err
	}
	return buffer.Flush()
}

// receive reads an answer's header, past any interim ones.
func (c *connection) receive(request *http.Request) (*http.Response, error) {
	c.limited.N = maxAnswerHeader
	for {
		if _, err := c.answers.Peek(1); err != nil { // a long poll waits here, where the stack is shallow
			return nil, err
		}
		response, err := http.ReadResponse(c.answers, request)
		if err != nil && c.limited.N == 0 {
			return nil, errors.New("the answer's header is too large")
		}
		if err != nil || response.StatusCode >= http.StatusOK {
			c.limited.N = math.MaxInt64
			return response, err
		}
	}
}

// answerBody may be closed while it is being read.
type answerBody struct {
	ctx     context.Context
	from    io.Reader
	release func(whole bool)
	ended   atomic.Bool
	err     error // of the last read
}

func (b *answerBody) end(whole bool) {
	if b.ended.CompareAndSwap(false, true) {
		b.release(whole)
	}
}

func (b *answerBody) Read(buffer []byte) (int, error) {
	if b.err != nil || b.ended.Load() {
		return 0, cmp.Or(b.err, http.ErrBodyReadAfterClose)
	}
	n, err := b.from.Read(buffer)
	if err != nil {
		whole := errors.Is(err, io.EOF)
		if b.err = err; !whole {
			b.err = causeOr(b.ctx, err)
		}
		b.end(whole)
	}
	return n, b.err
}

func (b *answerBody) Close() error {
	b.end(false)
	return nil
}

// causeOr prefers the reason for which ctx closed a connection to the error that followed from it.
func causeOr(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
