package api

func (s *Server) addSetUp() {}
