// Package app is the one place that wires Bulkhead's parts together, starts them and stops them.
package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"bulkhead/api"
	"bulkhead/gateway"
	"bulkhead/internal/audit"
	"bulkhead/internal/cluster"
	"bulkhead/internal/ids"
	"bulkhead/internal/logging"
	"bulkhead/internal/metrics"
	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
	"bulkhead/internal/tokens"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

// The defaults of a Config.
const (
	DefaultListen       = "127.0.0.1:8470"
	DefaultLeaseTTL     = 10 * time.Second
	DefaultDrainTimeout = 7 * time.Second // with the last sends, inside the 10 s that container runtimes allow
	DefaultMaxTurns     = 256
)

// Config is how a server is run. The command line has checked it.
type Config struct {
	DataDir      string
	Listen       string
	Database     secrets.Value // a PostgreSQL URL; empty for SQLite
	ConfigFile   string
	Node         string
	LeaseTTL     time.Duration
	DrainTimeout time.Duration
	PublicURL    string
	AllowOrigins []string
	MaxTurns     int
	Version      string

	TLSCert, TLSKey string // files; empty for plain HTTP
	TrustedProxies  []netip.Prefix
	AuditRetention  time.Duration // 0: for ever

	Getenv    func(name string) string
	LogOutput io.Writer
	LogJSON   bool
	LogLevel  slog.Level
}

// App is a running Bulkhead.
type App struct {
	agentParts
	backgroundParts
	config     Config
	offline    bool
	folder     *folder
	localToken secrets.Value
	scrubber   secrets.Scrubber // for the log
	log        *slog.Logger
	metrics    *metrics.Metrics
	trimmer    trimmer

	ctx         context.Context // unscoped; it ends with the profiles' work, before the database does
	db          *store.DB
	vault       *secrets.Vault
	audit       *audit.Log
	registry    *profiles.Registry
	node        *cluster.Node
	tokens      *tokens.Store
	gateway     *gateway.Gateway
	api         *api.Server
	listener    net.Listener
	certificate *certificate   // nil without TLS
	failed      chan error     // has room for the HTTP server
	stops       []func() error // run last to first
}

// Start returns once the server is taking requests. It runs until Stop, whatever becomes of ctx.
func Start(ctx context.Context, config Config) (*App, error) {
	if _, err := os.Stat(filepath.Join(config.DataDir, databaseFile)); err != nil && config.Database.Reveal() != "" {
		folder, err := lockFreeSeat(config.DataDir)
		if err != nil {
			return nil, err
		}
		return start(ctx, config, folder, false)
	}
	folder, other, err := lockOrFind(ctx, config.DataDir, 5*time.Second)
	if err != nil {
		return nil, err
	}
	if other != nil {
		return nil, fmt.Errorf("the data folder %s is already in use by another Bulkhead server (pid %d, %s); stop that one, or give this one another --data", config.DataDir, other.PID, other.URL)
	}
	return start(ctx, config, folder, false)
}

// Reach returns the address and an admin token of the server on a data folder. If none runs there,
// it opens the folder in this process, starting no bot and no stored work, until release is called.
// Only with create may the folder be new.
func Reach(ctx context.Context, config Config, create bool) (url string, token secrets.Value, release func() error, err error) {
	if _, err := os.Stat(filepath.Join(config.DataDir, lockFile)); !create && errors.Is(err, os.ErrNotExist) && config.Database.Reveal() == "" {
		if _, err := os.Stat(filepath.Join(config.DataDir, databaseFile)); err != nil {
			return "", token, nil, fmt.Errorf("there is no Bulkhead data in %s; run `bulkhead init`, or name the folder with --data or the server with --url", config.DataDir)
		}
	}
	folder, server, err := lockOrFind(ctx, config.DataDir, 30*time.Second)
	if err != nil {
		return "", token, nil, err
	}
	if server != nil {
		return server.URL, secrets.NewValue(server.Token), func() error { return nil }, nil
	}
	config.Listen, config.LeaseTTL, config.MaxTurns, config.DrainTimeout = "127.0.0.1:0", DefaultLeaseTTL, DefaultMaxTurns, 0
	a, err := start(ctx, config, folder, true)
	if err != nil {
		return "", token, nil, err
	}
	return a.URL(), a.localToken, a.Stop, nil
}

// Find returns the address and an admin token that a server has left on a data folder. Unlike Reach
// it never takes the folder, which would keep a restarting server out.
func Find(dataDir string) (url string, token secrets.Value, found bool) {
	server := readAddress(dataDir)
	if server == nil {
		return "", token, false
	}
	return server.URL, secrets.NewValue(server.Token), true
}

func start(ctx context.Context, config Config, folder *folder, offline bool) (*App, error) {
	a := &App{
		config: config, offline: offline, folder: folder, localToken: secrets.NewValue(ids.Token()),
		metrics: metrics.New(), failed: make(chan error, 1), stops: []func() error{folder.unlock},
	}
	a.scrubber.Add(a.localToken)
	a.log = logging.New(logging.Options{Output: config.LogOutput, JSON: config.LogJSON, Level: config.LogLevel, Profile: profiles.NameIn, Scrub: a.scrubber.Scrub})
	process := spawn.NewGroup(ctx, observer{a})
	a.onStop(func() { process.Stop(nil) })
	ctx = process.Context(ctx)
	a.trimmer.ctx = ctx
	if err := a.startParts(ctx); err != nil {
		return nil, errors.Join(err, a.Stop())
	}
	return a, nil
}

func (a *App) onStop(stop func()) { a.stops = append(a.stops, func() error { stop(); return nil }) }

func (a *App) startParts(ctx context.Context) (err error) {
	if a.config.TLSCert != "" && !a.offline {
		if a.certificate, err = loadCertificate(a.config.TLSCert, a.config.TLSKey); err != nil {
			return err
		}
		// Not a refusal: the bots need no certificate, and a renewal is taken up without a restart.
		if err := validity(a.certificate.pair); err != nil {
			a.log.ErrorContext(ctx, "clients will refuse this server until its certificate is renewed", "error", err)
		}
	}
	if a.listener, err = net.Listen("tcp", a.config.Listen); err != nil {
		return fmt.Errorf("cannot listen; choose another address with --listen: %w", err)
	}
	a.onStop(func() { _ = a.listener.Close() }) // the HTTP server may have closed it
	if err := a.wire(ctx); err != nil {
		return err
	}
	if !a.offline {
		if err := a.applyConfig(a.ctx); err != nil {
			return err
		}
	}
	if err := a.serveHTTP(ctx); err != nil {
		return err
	}
	if a.offline {
		return nil
	}
	for _, info := range a.registry.List() {
		if info.Broken != "" {
			a.log.ErrorContext(ctx, "a profile is set aside until its settings are fixed", "profile", info.Name, "reason", info.Broken)
		}
	}
	if err := spawn.Go(a.ctx, "app.purge", a.purge); err != nil {
		return err
	}
	a.log.InfoContext(ctx, "serving", "url", a.Address(), "database", a.db.Kind(), "node", a.config.Node, "profiles", len(a.registry.List()), "version", a.config.Version)
	return a.folder.writeAddress(address{URL: "http://" + a.localAddress(), Token: a.localToken.Reveal(), PID: os.Getpid()})
}

func (a *App) purge(ctx context.Context) {
	a.removeLeftWorkspaces(ctx)
	a.gateway.CloseAbandoned(ctx)
	if err := a.db.Purge(ctx); err != nil && ctx.Err() == nil {
		a.log.ErrorContext(ctx, "cannot remove the rows of deleted profiles", "error", err)
	}
}

// Log is the server's log.
func (a *App) Log() *slog.Logger { return a.log }

// Failed yields an error if the server can no longer take requests.
func (a *App) Failed() <-chan error { return a.failed }

// Stop drains and stops in stages: intake, then running turns, then deliveries, and last the
// database that records them.
func (a *App) Stop() (err error) {
	for _, stop := range slices.Backward(a.stops) {
		err = errors.Join(err, stop())
	}
	a.stops = nil
	return err
}
