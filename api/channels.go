package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"bulkhead/api/internal/param"
	"bulkhead/gateway"
	"bulkhead/internal/fault"
	"bulkhead/internal/tokens"
)

// Anyone can call a hook, and its body is read before its signature is known.
const maxHookBytes = 1 << 20

type noticeInput struct {
	param.InProfile
	Body struct {
		Text string `json:"text" doc:"Markdown"`
	}
}

type deliveryQuery struct {
	param.InProfile
	State string `query:"state" enum:"pending,sent,unknown,failed"`
	param.Paging
}

func (s *Server) addChannels() {
	s.handleRaw(route{method: http.MethodPost, path: "/hooks/{p}/{platform}", summary: "Take a platform's webhook, which proves itself by its own secret",
		rule: open("hook").inProfile()}, s.hook)
	handle(s, route{method: http.MethodPost, path: profilePath + "/notices", summary: "Send a notice to the profile's home chat", status: http.StatusAccepted,
		rule: allow("notice.send", tokens.Owner).inProfile().audited()},
		func(ctx context.Context, in *noticeInput) (*none, error) {
			return nil, s.options.Gateway.Notify(ctx, in.Body.Text)
		})
	handle(s, route{method: http.MethodGet, path: profilePath + "/deliveries", summary: "List what was sent to chats, newest first and without the texts",
		rule: allow("delivery.list", tokens.Viewer, tokens.Owner).inProfile()},
		func(ctx context.Context, in *deliveryQuery) (*answer[page[gateway.Delivery]], error) {
			before, err := in.FromSeq()
			if err != nil {
				return nil, err
			}
			found, err := s.options.Gateway.Deliveries(ctx, in.State, before, in.Limit+1)
			return reply(pageOf(found, in.Limit, func(d gateway.Delivery) string { return seqCursor(d.Seq) }), err)
		})
}

func (s *Server) hook(w http.ResponseWriter, r *http.Request) error {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyReadTimeout)) // a real connection has deadlines
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxHookBytes))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge(maxHookBytes)
	}
	if err != nil {
		return fault.New(fault.Malformed, "invalid_request", "the body broke off")
	}
	return s.options.Gateway.Hook(r.Context(), pathParam(r, "platform"), r.Header, body)
}
