package api

import (
	"context"
	"net/http"

	"bulkhead/api/internal/param"
	"bulkhead/gateway"
	"bulkhead/internal/tokens"
)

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
