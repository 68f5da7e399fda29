package egress

import (
	"net"
	"net/http"

	"github.com/gorilla/websocket"
)

type Client = http.Client

var _ = []any{&http.Client{Transport: new(http.Transport)}, net.Dialer{}, net.Dial, websocket.Dialer{}}
