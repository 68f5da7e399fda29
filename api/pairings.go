package api

func (s *Server) addPairings() {}
