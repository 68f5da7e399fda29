package api

func (s *Server) addOverview() {}
