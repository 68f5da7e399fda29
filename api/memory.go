package api

func (s *Server) addMemory() {}
