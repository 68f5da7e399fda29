package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/gorilla/websocket"

	"bulkhead/internal/spawn"
)

// Check applies the rule of ctx's profile to a request that a browser is about to make.
// Unless the server dials for it, every address of the host must pass, since the browser may pick any.
func (c *Clients) Check(ctx context.Context, address *url.URL, serverDials bool) error {
	if !onTheWeb(address.Scheme) {
		return fmt.Errorf("only http and https addresses are opened, not %.20s: ones", address.Scheme)
	}
	dialer, err := c.newDialer(ctx)
	if err != nil {
		return err
	}
	port, err := strconv.ParseUint(portOf(address), 10, 16)
	if err != nil {
		return errors.New("the port must be from 1 to 65535")
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if serverDials {
		_, err := dialer.permitted(ctx, net.JoinHostPort(address.Hostname(), strconv.FormatUint(port, 10)))
		return err
	}
	ips, err := dialer.resolve(ctx, address.Hostname())
	for _, ip := range ips {
		if err := dialer.check(target{host: address.Hostname(), address: netip.AddrPortFrom(ip, uint16(port))}); err != nil {
			return err
		}
	}
	return err
}

// Login returns the proxy's credential, for a program that cannot take it from a URL.
func (p *Proxy) Login() (user, password string) {
	user, password, _ = strings.Cut(p.credential, ":")
	return user, password
}

// DialSocket opens a WebSocket to an address that the operator configured, or that such a service handed back.
// Its errors do not quote the address, which may hold a credential.
func DialSocket(ctx context.Context, address string) (*websocket.Conn, error) {
	if parsed, err := url.Parse(address); err != nil || parsed.Scheme != "ws" && parsed.Scheme != "wss" {
		return nil, errors.New("it is not a ws or wss address")
	}
	detach := func() {}
	dialer := websocket.Dialer{NetDialContext: func(dialing context.Context, network, host string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(dialing, network, host)
		if err == nil { // the handshake heeds only a deadline
			detach = spawn.OnEnd(ctx, func() { _ = conn.Close() })
		}
		return conn, err
	}}
	socket, answer, err := dialer.DialContext(ctx, address, nil)
	detach()
	if answer != nil {
		_ = answer.Body.Close()
		if err != nil {
			return nil, fmt.Errorf("it answered with status %d", answer.StatusCode)
		}
	}
	return socket, err
}
