package api

import (
	"net/http"
)

// Anyone can call a hook, and its body is read before its signature is known.
const maxHookBytes = 1 << 20

func (s *Server) addHooks() {
	s.handleRaw(route{method: http.MethodPost, path: "/hooks/{p}/{platform}", summary: "Take a platform's webhook, which proves itself by its own secret",
		rule: open("hook").inProfile()}, s.hook)
	s.addCustomHooks()
}

func (s *Server) hook(w http.ResponseWriter, r *http.Request) error {
	body, err := readBody(w, r, maxHookBytes)
	if err != nil {
		return err
	}
	answer, err := s.options.Gateway.Hook(r.Context(), pathParam(r, "platform"), r.Header, body)
	if err == nil && answer != nil {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(answer) // the platform calls again
	}
	return err
}
