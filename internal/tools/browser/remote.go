package browser

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/cdp/jsonv2"
	"github.com/chromedp/chromedp"
	"github.com/gorilla/websocket"

	"bulkhead/internal/egress"
	"bulkhead/internal/tools"
)

// connect reaches a browser by its socket, or by the HTTP address of its debugging port. Either may hold a credential.
func (b *Browsers) connect(ctx context.Context, address string) (chromedp.Transport, error) {
	if base, err := url.Parse(address); err == nil && strings.HasPrefix(base.Scheme, "http") {
		var version struct{ WebSocketDebuggerURL string }
		base.Path = strings.TrimSuffix(strings.TrimSuffix(base.Path, "/"), "/json/version") + "/json/version"
		if _, err := b.ask(ctx, http.MethodGet, base.String(), "", nil, &version); err != nil {
			return nil, tools.Refuse("the browser at browser.cdp_url cannot be reached: %v", err)
		}
		address = version.WebSocketDebuggerURL
	}
	conn, err := egress.DialSocket(ctx, address)
	if err != nil {
		return nil, tools.Refuse("the remote browser cannot be reached: %v", err)
	}
	conn.SetReadLimit(maxMessageBytes)
	return socket{conn}, nil
}

type socket struct{ *websocket.Conn }

func (s socket) Read(_ context.Context, message *cdproto.Message) error {
	_, data, err := s.ReadMessage()
	if err != nil {
		return err
	}
	return decode(data, message)
}

func (s socket) Write(_ context.Context, message *cdproto.Message) error {
	data, err := jsonv2.Marshal(message, chromedp.DefaultMarshalOptions)
	if err != nil {
		return err
	}
	return s.WriteMessage(websocket.TextMessage, data)
}

// ask makes one JSON request. Its errors quote neither the address nor the answer.
func (b *Browsers) ask(ctx context.Context, method, address, key string, body, answer any) (status int, err error) {
	client, err := b.Clients.Trusted(ctx)
	if err != nil {
		return 0, err
	}
	var data []byte
	if body != nil {
		if data, err = json.Marshal(body); err != nil {
			return 0, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(data))
	if err != nil {
		return 0, errors.New("its address is not valid")
	}
	if key != "" {
		request.Header.Set("X-BB-API-Key", key)
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, errors.Unwrap(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return response.StatusCode, fmt.Errorf("it answered with status %d", response.StatusCode)
	}
	if answer != nil && json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(answer) != nil {
		return response.StatusCode, errors.New("its answer is not the JSON that was expected")
	}
	return response.StatusCode, nil
}
