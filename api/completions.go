package api

func (s *Server) addCompletions() {}
