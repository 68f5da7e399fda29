package cli

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"bulkhead/internal/app"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

type serveFlags struct {
	app.Config
	database, logFormat, logLevel          string
	proxies                                []string
	leaseTTL, drainTimeout, auditRetention profiles.Duration
	demo                                   bool
}

func newServe(t Terminal, out *printer) *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Long: `Run the server. SIGHUP applies the --config file again; SIGTERM drains and exits.

Each flag has a variable: --data is BULKHEAD_DATA, --public-url is BULKHEAD_PUBLIC_URL, and so on.
BULKHEAD_ADMIN_TOKEN and BULKHEAD_MASTER_KEY (or the same with _FILE) are generated into the data
folder when they are not given. With --database, the master key must be given.`,
		Example: `  bulkhead serve --demo
  bulkhead serve --data /var/lib/bulkhead --config profiles.yaml
  BULKHEAD_MASTER_KEY_FILE=/run/secrets/key bulkhead serve --database postgres://bulkhead@db/bulkhead`,
		Args: takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("url") {
				return usagef("--url is for the client verbs; serve takes --listen and --public-url")
			}
			if err := fillFromVariables(cmd.LocalFlags(), t.Getenv); err != nil {
				return err
			}
			if err := f.check(t); err != nil {
				return err
			}
			return f.serve(cmd.Context(), t, out)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.DataDir, "data", "", "the data `folder` (default ~/.bulkhead)")
	flags.StringVar(&f.Listen, "listen", app.DefaultListen, "the `host:port` to listen on")
	flags.StringVar(&f.database, "database", "", "a PostgreSQL `URL`, to use instead of SQLite")
	flags.StringVar(&f.ConfigFile, "config", "", "a YAML `file` of profile documents, applied at start and on SIGHUP")
	flags.StringVar(&f.Node, "node", "", "this server's `name` in the database (default: the host's)")
	flags.TextVar(&f.leaseTTL, "lease-ttl", profiles.Duration(app.DefaultLeaseTTL), "the `duration` for which a silent node keeps its hold on PostgreSQL")
	flags.StringVar(&f.PublicURL, "public-url", "", "the `URL` at which platforms reach this server, for registering webhooks")
	flags.StringSliceVar(&f.AllowOrigins, "allow-origin", nil, "a web `origin` whose pages may open a WebSocket; repeatable")
	tlsFlags(flags, &f.Config)
	flags.StringSliceVar(&f.proxies, "trusted-proxy", nil, "the address or `CIDR` of a proxy whose X-Forwarded headers are believed; repeatable")
	flags.TextVar(&f.auditRetention, "audit-retention", profiles.Duration(0), "the `duration` for which audit entries are kept, such as 365d; 0s is for ever")
	flags.IntVar(&f.MaxTurns, "max-turns", app.DefaultMaxTurns, "the `number` of turns that run at once, over all profiles")
	flags.TextVar(&f.drainTimeout, "drain-timeout", profiles.Duration(app.DefaultDrainTimeout), "the `duration` that running turns get after SIGTERM; the rest go on after the next start")
	flags.StringVar(&f.logFormat, "log-format", "", "the log's `format`, text or json (default: text on a terminal)")
	flags.StringVar(&f.logLevel, "log-level", "info", "the log's `level`: debug, info, warn or error")
	flags.BoolVar(&f.demo, "demo", false, "add two offline profiles and print how to talk to them")
	return cmd
}

// fillFromVariables sets each flag that was not given from its BULKHEAD_ variable.
func fillFromVariables(flags *pflag.FlagSet, getenv func(string) string) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "BULKHEAD_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := getenv(variable); value != "" && !flag.Changed && err == nil {
			if invalid := flag.Value.Set(value); invalid != nil {
				err = usagef("%s: %v", variable, invalid)
			}
		}
	})
	return err
}

func (f *serveFlags) check(t Terminal) (err error) {
	f.Database, f.LeaseTTL, f.DrainTimeout = secrets.NewValue(f.database), time.Duration(f.leaseTTL), time.Duration(f.drainTimeout)
	f.Getenv, f.LogOutput, f.Version = t.Getenv, t.Err, version()
	f.LogJSON = f.logFormat == "json" || f.logFormat == "" && !isTerminal(t.Err)
	f.PublicURL = strings.TrimRight(f.PublicURL, "/")
	if f.Node == "" {
		f.Node, _ = os.Hostname() // only a label
	}
	for i, origin := range f.AllowOrigins {
		f.AllowOrigins[i] = strings.TrimRight(strings.TrimSpace(origin), "/")
		if parsed := webURL(f.AllowOrigins[i]); parsed == nil || parsed.Path != "" {
			return usagef("--allow-origin takes a scheme and a host, such as https://app.example.com")
		}
	}
	if f.TrustedProxies, err = parseProxies(f.proxies); err != nil {
		return err
	}
	if err := checkTLSFlags(&f.Config); err != nil {
		return err
	}
	f.AuditRetention = time.Duration(f.auditRetention)
	_, _, badListen := net.SplitHostPort(f.Listen)
	switch {
	case badListen != nil:
		return usagef("--listen takes HOST:PORT, such as %s", app.DefaultListen)
	case f.PublicURL != "" && webURL(f.PublicURL) == nil:
		return usagef("--public-url takes an http or https URL with no query, such as https://bots.example.com")
	case f.LeaseTTL < time.Second:
		return usagef("--lease-ttl must be at least 1s")
	case f.AuditRetention != 0 && f.AuditRetention < time.Second:
		return usagef("--audit-retention must be at least 1s, or 0s to keep entries for ever")
	case f.MaxTurns < 1:
		return usagef("--max-turns must be at least 1")
	case f.logFormat != "" && f.logFormat != "json" && f.logFormat != "text":
		return usagef("--log-format is text or json")
	case f.LogLevel.UnmarshalText([]byte(f.logLevel)) != nil:
		return usagef("--log-level is debug, info, warn or error")
	}
	f.DataDir, err = t.dataDir(f.DataDir)
	return err
}

func (f *serveFlags) serve(ctx context.Context, t Terminal, out *printer) error {
	// Caught from before the start, so that an early SIGHUP does not kill the process.
	reload, stop := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	defer signal.Stop(reload)
	signal.Notify(stop, syscall.SIGTERM, os.Interrupt)
	defer signal.Stop(stop)

	server, err := app.Start(ctx, f.Config)
	if err != nil {
		return err
	}
	if out.json {
		out.result(map[string]string{"url": server.URL(), "data": f.DataDir})
		t.Out = t.Err
	}
	fmt.Fprintf(t.Out, "Bulkhead is listening on %s, with its data in %s\n", server.Address(), f.DataDir)
	if link, err := server.SignInLink(); err != nil {
		server.Log().WarnContext(ctx, "cannot make a sign-in link; sign in with a token", "error", err)
	} else {
		fmt.Fprintf(t.Out, "Open the console with this link, which works once, for an hour:\n  %s\n", link)
	}
	if f.demo {
		err = f.showDemo(server, t)
	}
	for running := err == nil; running; {
		select {
		case <-reload:
			server.Reload()
		case err = <-server.Failed():
			running = false
		case <-stop:
			running = false
		case <-ctx.Done():
			running = false
		}
	}
	signal.Stop(stop) // a second signal ends the process at once, which loses nothing either
	server.Log().InfoContext(ctx, "draining")
	if stopErr := server.Stop(); err == nil {
		err = stopErr
	}
	return err
}
