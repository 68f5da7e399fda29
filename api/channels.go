package api

import (
	"context"
	"net/http"

	"bulkhead/api/internal/param"
	"bulkhead/gateway"
	"bulkhead/internal/tokens"
	"bulkhead/profiles"
)

type noticeInput struct {
	param.InProfile
	Body struct {
		Text string `json:"text" doc:"Markdown"`
	}
}

type deliveryQuery struct {
	param.InProfile
	State string `query:"state" enum:"streaming,pending,sent,unknown,failed"`
	param.Paging
}

type retryOneInput struct {
	param.InProfile
	Seq    int64 `path:"id" minimum:"1" doc:"The delivery's seq"`
	NewBot bool  `query:"new_bot" doc:"Send it through the profile's present bot, if it belongs to an earlier one"`
}

type retryAllInput struct {
	param.InProfile
	State  string `query:"state" enum:"failed,unknown" doc:"Both, if it is not given"`
	NewBot bool   `query:"new_bot" doc:"Send those of an earlier bot too, through the present one"`
}

type whyQuery struct {
	param.InProfile
	Chat string `query:"chat" required:"true" maxLength:"200" doc:"PLATFORM:CHAT or PLATFORM:CHAT:THREAD; a profile with one bot needs no platform"`
}

func (s *Server) addChannels() {
	handle(s, route{method: http.MethodGet, path: profilePath + "/why", summary: "Say what became of a chat's last message, without its text",
		rule: allow("chat.why", tokens.Viewer, tokens.Owner).inProfile().atHolder()},
		func(ctx context.Context, in *whyQuery) (*answer[gateway.ChatReport], error) {
			return reply(s.options.Gateway.Why(ctx, in.Chat, callOf(ctx).person().Role == profiles.Owner))
		})
	handle(s, route{method: http.MethodPost, path: profilePath + "/deliveries/{id}/retry", summary: "Try a failed or unknown delivery again", status: http.StatusAccepted,
		rule: forOwners("delivery.retry").audited()},
		func(ctx context.Context, in *retryOneInput) (*answer[gateway.Retried], error) {
			return reply(s.options.Gateway.RetryDeliveries(ctx, gateway.Retry{Seq: in.Seq, NewBot: in.NewBot}))
		})
	handle(s, route{method: http.MethodPost, path: profilePath + "/deliveries/retry", summary: "Try all failed or unknown deliveries again", status: http.StatusAccepted,
		rule: forOwners("delivery.retry_all").audited()},
		func(ctx context.Context, in *retryAllInput) (*answer[gateway.Retried], error) {
			return reply(s.options.Gateway.RetryDeliveries(ctx, gateway.Retry{State: in.State, NewBot: in.NewBot}))
		})
	handle(s, route{method: http.MethodPost, path: profilePath + "/notices", summary: "Send a notice to the profile's home chat", status: http.StatusAccepted,
		rule: forOwners("notice.send").audited()},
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
