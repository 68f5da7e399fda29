package clients

import (
	"net"
	"net/http"

	"github.com/gorilla/websocket"
)

type alias = http.Client

type Client struct{}

type bot struct {
	*http.Client
	other    *alias
	dialer   *net.Dialer
	socket   *websocket.Dialer
	upgrader websocket.Upgrader
}

func (b bot) accepted(header http.Header) []any {
	b.Get(header.Get("Location"))
	b.dialer.Dial("tcp", "")
	noRedirects := *b.Client // a copy keeps the profile's transport
	return []any{noRedirects, Client{}, []*http.Client{b.other}, (*http.Client).Do, net.Listen, http.Server{}}
}
