package api

func (s *Server) addImports() {}

// ImportOptions are what an import from another gateway needs.
type ImportOptions struct{}
