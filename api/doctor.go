package api

func (s *Server) addDoctor() {}

// DoctorOptions are what the server's own checks need.
type DoctorOptions struct{}
