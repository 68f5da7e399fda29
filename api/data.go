package api

func (s *Server) addData() {}

// DataOptions are what backups and exports need.
type DataOptions struct{}
