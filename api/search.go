package api

func (s *Server) addSearch() {}
