package model

// Forget drops the requests so far, so that a long run does not keep them all.
func (s *Server) Forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = nil
}
