package api

import (
	"io"
	"net/http"
	"strconv"
	"time"

	"bulkhead/internal/fault"
)

const (
	maxEventBytes = 25 << 20 // GitHub sends no more
	// A body is held before its signature is known, so only a few may pass maxHookBytes at once.
	maxLargeEvents   = 2
	eventReadTimeout = 20 * time.Second // senders give up sooner
)

func (s *Server) addCustomHooks() {
	large := make(chan struct{}, maxLargeEvents)
	s.handleRaw(route{method: http.MethodPost, path: "/hooks/{p}/custom/{route}", summary: "Take a signed event from GitHub, GitLab or a Standard Webhooks sender",
		status: http.StatusAccepted, rule: open("hook.custom").inProfile()}, func(w http.ResponseWriter, r *http.Request) error {
		body := &eventBody{w: w, r: r, large: large}
		defer body.release()
		receipt, err := s.options.Gateway.CustomHook(r.Context(), pathParam(r, "route"), r.Header, body.read)
		if receipt.RetryAfter > 0 {
			w.Header().Set("Retry-After", strconv.Itoa(int(receipt.RetryAfter/time.Second)+1))
		}
		if err != nil {
			return err
		}
		status := http.StatusOK
		if receipt.Transcript != "" {
			status = http.StatusAccepted
		}
		writeJSON(w, status, receipt)
		return nil
	})
}

// eventBody reads one call's body.
type eventBody struct {
	w     http.ResponseWriter
	r     *http.Request
	large chan struct{} // the places for large bodies
	holds bool
}

func (b *eventBody) read() ([]byte, error) {
	if b.r.ContentLength > maxEventBytes {
		return nil, tooLarge(maxEventBytes)
	}
	_ = http.NewResponseController(b.w).SetReadDeadline(time.Now().Add(eventReadTimeout)) // a real connection has deadlines
	body := http.MaxBytesReader(b.w, b.r.Body, maxEventBytes)
	data, err := io.ReadAll(io.LimitReader(body, maxHookBytes))
	if err != nil || len(data) < maxHookBytes {
		return data, bodyFault(err)
	}
	select {
	case b.large <- struct{}{}:
		b.holds = true
	default:
		return nil, fault.New(fault.Unavailable, "busy", "the server is reading other large events; send this one again")
	}
	rest, err := io.ReadAll(body)
	return append(data, rest...), bodyFault(err)
}

func (b *eventBody) release() {
	if b.holds {
		<-b.large
	}
}
