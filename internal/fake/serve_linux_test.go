package fake_test

import (
	"errors"
	"net"
	"net/http"
	"syscall"
	"testing"

	"bulkhead/internal/fake"
)

func TestTheClosedFakesPortRefusesCallersAndStaysTaken(t *testing.T) {
	server := fake.Serve(t, http.NotFoundHandler())
	server.Close()
	address := server.Listener.Addr().(*net.TCPAddr)
	if _, err := net.DialTCP("tcp", nil, address); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a call to it ended with %v", err)
	}
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Close(socket) }()
	if err := syscall.Bind(socket, &syscall.SockaddrInet4{Port: address.Port, Addr: [4]byte{127, 0, 0, 1}}); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("binding it ended with %v", err)
	}
}
