package app

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"bulkhead/api"
	"bulkhead/internal/spawn"
	"bulkhead/internal/tokens"
)

func (a *App) serveHTTP(ctx context.Context) error {
	server := &http.Server{
		Handler: a.handler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return a.ctx },
		ErrorLog:    slog.NewLogLogger(a.log.Handler(), slog.LevelWarn),
	}
	a.stops = append(a.stops, func() error {
		a.api.Drain()
		drain, cancel := context.WithTimeout(ctx, a.config.DrainTimeout)
		defer cancel()
		handed, err := a.node.Retire(ctx, a.config.DrainTimeout)
		if err != nil {
			a.log.WarnContext(ctx, "cannot hand the profiles to the other nodes", "error", err)
		}
		err = a.gateway.Drain(drain, handed)
		// By now every request that waited for a turn has its answer.
		answered, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		if server.Shutdown(answered) != nil {
			_ = server.Close()
		}
		if err != nil {
			a.log.WarnContext(ctx, "cannot record the clean stop, so each interrupted turn will count it as a crash", "error", err)
		}
		return nil
	})
	if err := a.join(); err != nil {
		return err
	}
	listener := a.secure(server)
	return spawn.Go(ctx, "app.http", func(context.Context) {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			a.failed <- err
		}
	})
}

// Address is the scheme, host and port that the server listens on.
func (a *App) Address() string { return a.scheme() + a.listener.Addr().String() }

func (a *App) scheme() string {
	if a.certificate != nil {
		return "https://"
	}
	return "http://"
}

// URL is where this machine reaches the server.
func (a *App) URL() string { return a.scheme() + a.localAddress() }

func (a *App) localAddress() string {
	local := *a.listener.Addr().(*net.TCPAddr)
	if local.IP.IsUnspecified() {
		local.IP = net.IPv4(127, 0, 0, 1)
	}
	return local.String()
}

// SignInLink makes a one-time link to the console.
func (a *App) SignInLink() (string, error) {
	code, err := a.tokens.NewLink(a.ctx, tokens.BuiltIn())
	return cmp.Or(a.config.PublicURL, a.URL()) + api.SignInPath(code), err
}
