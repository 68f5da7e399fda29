package fake

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"syscall"
	"testing"
	"time"
)

// portKept is longer than any server lives that was told of the port.
const portKept = 10 * time.Minute

// Serve starts a server on loopback, which the caller must close. Its port then refuses callers and goes to no other test,
// since a bot that outlives its fake goes on calling there, and would fail whichever test got the port next.
func Serve(t testing.TB, handler http.Handler) *httptest.Server {
	t.Helper()
	port, err := keepPort()
	if err != nil {
		t.Fatalf("keep a port: %v", err)
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil { // only Linux lets the two sockets share it
		return httptest.NewServer(handler)
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	server.Start()
	return server
}

// keepPort binds a socket that never listens.
func keepPort() (int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return 0, err
	}
	syscall.CloseOnExec(socket)
	time.AfterFunc(portKept, func() { _ = syscall.Close(socket) })
	if err := syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return 0, err
	}
	address, err := syscall.Getsockname(socket)
	if err != nil {
		return 0, err
	}
	return address.(*syscall.SockaddrInet4).Port, syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
}
