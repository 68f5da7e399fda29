package environment

import (
	"net/http"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

var _ = []any{
	os.Getenv("KEY"),             // want `os.Getenv uses the environment.*: read a secret through`
	os.Expand("$KEY", os.Getenv), // want `os.Getenv`
	os.LookupEnv,                 // want `os.LookupEnv`
	os.Environ,                   // want `os.Environ`
	os.ExpandEnv,                 // want `os.ExpandEnv`
	os.Setenv,                    // want `os.Setenv`
	os.Unsetenv,                  // want `os.Unsetenv`
	os.Clearenv,                  // want `os.Clearenv`
	syscall.Getenv,               // want `syscall.Getenv`
	syscall.Environ,              // want `syscall.Environ`
	unix.Getenv,                  // want `unix.Getenv`
	unix.Setenv,                  // want `unix.Setenv`
	http.ProxyFromEnvironment,    // want `http.ProxyFromEnvironment`
}
