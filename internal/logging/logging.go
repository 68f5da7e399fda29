// Package logging makes the server's structured log, in which a line names its profile and never a secret.
package logging

import (
	"context"
	"fmt"
	"io"
	"log/slog"
)

// Options configure a log.
type Options struct {
	Output io.Writer
	JSON   bool
	Level  slog.Level
	// Profile returns the name of a context's profile, or "".
	Profile func(ctx context.Context) string
	// Scrub removes known secrets from a text.
	Scrub func(text string) string
}

// New makes a log.
func New(options Options) *slog.Logger {
	format := &slog.HandlerOptions{Level: options.Level, ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		switch {
		case attr.Key == slog.LevelKey || attr.Key == profileKey:
		case attr.Value.Kind() == slog.KindString:
			attr.Value = slog.StringValue(options.Scrub(attr.Value.String()))
		case attr.Value.Kind() == slog.KindAny:
			attr.Value = slog.StringValue(options.Scrub(fmt.Sprint(attr.Value.Any())))
		}
		return attr
	}}
	var base slog.Handler = slog.NewTextHandler(options.Output, format)
	if options.JSON {
		base = slog.NewJSONHandler(options.Output, format)
	}
	return slog.New(handler{Handler: base, profile: options.Profile})
}

const profileKey = "profile"

type handler struct {
	slog.Handler
	profile func(context.Context) string
}

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	if name := h.profile(ctx); name != "" {
		record = record.Clone()
		record.AddAttrs(slog.String(profileKey, name))
	}
	return h.Handler.Handle(ctx, record)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{Handler: h.Handler.WithAttrs(attrs), profile: h.profile}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{Handler: h.Handler.WithGroup(name), profile: h.profile}
}
