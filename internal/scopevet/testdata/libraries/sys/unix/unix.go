package unix

func Getenv(string) (string, bool)          { return "", false }
func Setenv(string, string) error           { return nil }
func Exec(string, []string, []string) error { return nil }
func Getpid() int                           { return 0 }
