package scopevet

import "slices"

const spawnDir = "internal/spawn"

// A rule reserves part of the language or of a library for the packages that own it.
type rule struct {
	owners      []string // folders, each with its subpackages
	commandMain bool     // package main under cmd/ is an owner too

	goStatement bool
	names       []string // full names, reserved wherever they are mentioned
	packages    []string // import paths, all of whose members are reserved
	valueTypes  []string // types that others may point to but not make

	advice string // completes a sentence that starts with what was found
}

var rules = []rule{
	{
		owners:      []string{spawnDir},
		goStatement: true,
		advice:      "starts a goroutine that no profile owns, stops or waits for: use spawn.Go(ctx, name, fn)",
	},
	{
		owners:   []string{spawnDir},
		names:    []string{"(*sync.WaitGroup).Go"},
		packages: []string{"golang.org/x/sync/errgroup"},
		advice:   "hands its goroutines no context, so they take whichever is near: use spawn.Each(ctx, name, n, fn) or spawn.Go(ctx, name, fn)",
	},
	{
		owners: []string{spawnDir},
		names:  []string{"time.AfterFunc", "context.AfterFunc"},
		advice: "runs a function that nobody waits for, perhaps after its profile has closed: use spawn.After(ctx, name, d, fn), or wait inside spawn.Go",
	},
	{
		owners:      []string{spawnDir},
		commandMain: true,
		names:       qualify([]string{"context"}, "Background", "TODO"),
		advice:      "has no scope, so secrets and storage refuse it: take a ctx parameter, and use spawn.Go for work that outlives the caller",
	},
	{
		owners:      []string{spawnDir},
		commandMain: true,
		names:       []string{"context.WithoutCancel"},
		advice:      "keeps a scope alive after its profile has stopped: use spawn.Go, which keeps the values and ends with the profile",
	},
	{
		owners: []string{"internal/cli", "cmd"},
		names: slices.Concat(
			qualify([]string{"os", "syscall", "golang.org/x/sys/unix"}, "Getenv", "Environ", "Setenv", "Unsetenv", "Clearenv"),
			[]string{"os.LookupEnv", "os.ExpandEnv", "net/http.ProxyFromEnvironment"},
		),
		advice: "uses the environment, which every profile shares: read a secret through the secrets package, or take a value or lookup function from internal/cli",
	},
	{
		owners:   []string{"internal/sandbox"},
		names:    []string{"os.StartProcess", "syscall.StartProcess", "syscall.Exec", "syscall.ForkExec", "golang.org/x/sys/unix.Exec"},
		packages: []string{"os/exec", "golang.org/x/sys/execabs"},
		advice:   "is for subprocesses, which would see the server's environment and every profile's files: start them through internal/sandbox",
	},
	{
		owners: []string{"internal/egress"},
		names: slices.Concat(
			qualify([]string{"net/http"}, "DefaultClient", "DefaultTransport", "Get", "Head", "Post", "PostForm"),
			qualify([]string{"net"}, "Dial", "DialTimeout", "DialIP", "DialTCP", "DialUDP", "DialUnix"),
			qualify([]string{"crypto/tls"}, "Dial", "DialWithDialer"),
			[]string{"github.com/gorilla/websocket.DefaultDialer"},
		),
		valueTypes: slices.Concat(
			qualify([]string{"net/http"}, "Client", "Transport"),
			qualify([]string{"net", "crypto/tls", "github.com/gorilla/websocket"}, "Dialer"),
		),
		advice: "connects outside the profile's own connection pool and network policy: get a client or dialer from internal/egress and hold it by pointer",
	},
}

// qualify returns the full name of each name in each package.
func qualify(packages []string, names ...string) []string {
	var full []string
	for _, pkg := range packages {
		for _, name := range names {
			full = append(full, pkg+"."+name)
		}
	}
	return full
}
