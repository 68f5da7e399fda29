package clients

import (
	"crypto/tls"
	"net"
	"net/http"

	"github.com/gorilla/websocket"

	"bulkhead/internal/egress"
)

var _ = []any{
	http.DefaultClient,      // want `http.DefaultClient connects outside .*: get a client or dialer from internal/egress`
	http.DefaultTransport,   // want `http.DefaultTransport`
	http.Get,                // want `http.Get`
	http.Head,               // want `http.Head`
	http.Post,               // want `http.Post`
	http.PostForm,           // want `http.PostForm`
	net.Dial,                // want `net.Dial`
	net.DialTimeout,         // want `net.DialTimeout`
	net.DialIP,              // want `net.DialIP`
	net.DialTCP,             // want `net.DialTCP`
	net.DialUDP,             // want `net.DialUDP`
	net.DialUnix,            // want `net.DialUnix`
	tls.Dial,                // want `tls.Dial`
	tls.DialWithDialer,      // want `tls.DialWithDialer`
	websocket.DefaultDialer, // want `websocket.DefaultDialer`

	&http.Client{},         // want `a new http.Client connects outside`
	http.Transport{},       // want `a new http.Transport`
	new(http.Client),       // want `a new http.Client`
	*new(http.Client),      // want `a new http.Client`
	make([]http.Client, 1), // want `a new http.Client`
	[]*http.Client{{}},     // want `a new http.Client`
	egress.Client{},        // want `a new http.Client`
	alias{},                // want `a new http.Client`
	net.Dialer{},           // want `a new net.Dialer`
	tls.Dialer{},           // want `a new tls.Dialer`
	websocket.Dialer{},     // want `a new websocket.Dialer`
}

var zero http.Client // want `a new http.Client`

type defined http.Client // want `a new http.Client`

type holder struct {
	client         http.Client // want `a new http.Client`
	http.Transport             // want `a new http.Transport`
}
