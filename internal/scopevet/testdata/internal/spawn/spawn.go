package spawn

import (
	"context"
	"time"
)

type Group struct{}

func Go(context.Context, string, func(context.Context)) error             { return nil }
func After(context.Context, string, time.Duration, func(context.Context)) {}
func Each(context.Context, string, int, func(context.Context, int))       {}
func Map[T any](context.Context, []T, func(context.Context, T))           {}
func Try(func())                                                          {}
func (*Group) Start(func(context.Context) error)                          {}
func (*Group) Attach(ctx context.Context) context.Context                 { return ctx }
