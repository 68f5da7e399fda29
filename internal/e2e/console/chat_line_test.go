package console_test

import (
	"io"
	"net"
	"strings"
	"sync"
	"testing"
)

type lineState int

const (
	working lineState = iota
	oneWay            // what the server sends is lost
	cut
)

// line is a network between a browser and the server, which a test can break.
type line struct {
	url   string
	mu    sync.Mutex
	state lineState
	conns []net.Conn
}

func newLine(t *testing.T, serverURL string) *line {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l := &line{url: "http://" + listener.Addr().String()}
	t.Cleanup(func() {
		_ = listener.Close()
		l.set(cut)
	})
	go func() {
		for {
			browser, err := listener.Accept()
			if err != nil {
				return
			}
			l.join(browser, strings.TrimPrefix(serverURL, "http://"))
		}
	}()
	return l
}

func (l *line) join(browser net.Conn, address string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state != cut {
		if server, err := net.Dial("tcp", address); err == nil {
			l.conns = append(l.conns, browser, server)
			go relay(server, server, browser)
			go relay(browser, lossy{l, browser}, server)
			return
		}
	}
	_ = browser.Close()
}

func relay(end io.Closer, to io.Writer, from io.Reader) {
	_, _ = io.Copy(to, from)
	_ = end.Close()
}

type lossy struct {
	line *line
	to   io.Writer
}

func (w lossy) Write(data []byte) (int, error) {
	w.line.mu.Lock()
	lost := w.line.state != working
	w.line.mu.Unlock()
	if lost {
		return len(data), nil
	}
	return w.to.Write(data)
}

func (l *line) set(state lineState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state = state; state == cut {
		for _, conn := range l.conns {
			_ = conn.Close()
		}
		l.conns = nil
	}
}
