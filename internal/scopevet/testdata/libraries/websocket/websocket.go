package websocket

type Dialer struct{}

type Upgrader struct{}

var DefaultDialer = &Dialer{}
