package spawned

import (
	"context"
	"net/http"

	"bulkhead/internal/spawn"
	background "bulkhead/internal/spawn"
	"bulkhead/profiles"
)

type server struct {
	ctx      context.Context
	inner    struct{ ctx context.Context }
	byName   map[string]context.Context
	requests []*http.Request
}

type job struct {
	context.Context
	name string
}

type work func(context.Context)

func use(...any) {}

func (s *server) open() (context.Context, func()) { return s.ctx, nil }

func contextOf(r *http.Request) context.Context { return r.Context() }

func variables(ctx context.Context, g *spawn.Group, j job) {
	spawn.Go(ctx, "unnamed", func(context.Context) { use(ctx) })                 // want `^ctx is a context from outside .*: use the function's own context parameter`
	spawn.After(ctx, "renamed", 0, func(own context.Context) { <-ctx.Done() })   // want `^ctx is`
	background.Each(ctx, "each", 1, func(_ context.Context, i int) { use(ctx) }) // want `^ctx is`
	spawn.Map(ctx, []int{1}, func(context.Context, int) { use(ctx) })            // want `^ctx is`
	spawn.Map[int](ctx, nil, func(context.Context, int) { use(ctx) })            // want `^ctx is`
	g.Start(func(context.Context) error { return ctx.Err() })                    // want `^ctx is`
	spawn.Go(ctx, "derived", func(own context.Context) {
		child, cancel := context.WithCancel(ctx) // want `^ctx is`
		defer cancel()
		defer func() { use(ctx) }() // want `^ctx is`
		use(child)
		use(profiles.Root) // want `^profiles.Root is`
		use(j)             // want `^j is`
		<-j.Done()         // want `^j is`
	})
}

func fields(ctx context.Context, s *server, r *http.Request, queue chan context.Context, boxed any, get func() context.Context) {
	spawn.Go(ctx, "fields", func(ctx context.Context) {
		use(s.ctx)                      // want `^s.ctx is`
		use((*s).inner.ctx)             // want `^\(\*s\).inner.ctx is`
		use(s.byName["a"])              // want `^s.byName\["a"\] is`
		use(r.Context())                // want `^r.Context\(\) is`
		use(contextOf(r))               // want `^contextOf\(r\) is`
		use(get())                      // want `^get\(\) is`
		use(profiles.Request.Context()) // want `^profiles.Request.Context\(\) is`
		use(<-queue)                    // want `^<-queue is`
		use(boxed.(context.Context))    // want `^boxed`
		use(s.open())                   // want `^s.open\(\) is`
		var copied = r
		use(copied.Context()) // want `^copied.Context\(\) is`
		for _, each := range s.requests[1:] {
			use(each.Context()) // want `^each.Context\(\) is`
		}
		for _, each := range s.byName { // want `^each is`
			use(each)
		}
	})
}

func nested(ctx context.Context) {
	spawn.Go(ctx, "parent", func(parent context.Context) {
		spawn.Go(parent, "child", func(context.Context) {
			use(parent) // want `^parent is`
			use(ctx)    // want `^ctx is`
		})
	})
}

func bound(ctx context.Context, s *server) {
	first := func(context.Context) { use(ctx) } // want `^ctx is`
	second := first
	spawn.Go(ctx, "bound", second)
	spawn.Go(ctx, "again", second)

	var retry work
	retry = func(own context.Context) {
		use(ctx) // want `^ctx is`
		spawn.After(own, "retry", 0, retry)
	}
	spawn.Go(ctx, "retry", retry)

	start := spawn.Go
	start(ctx, "value", func(context.Context) { use(ctx) }) // want `^ctx is`

	helper := func() { use(ctx) } // want `^ctx is`
	spawn.Go(ctx, "helper", func(context.Context) { helper() })

	spawn.Go(ctx, "converted", work(func(context.Context) { use(ctx) })) // want `^ctx is`
	spawn.Go(ctx, "factory", factory(ctx))
	spawn.Go(ctx, "method", s.stale)
	spawn.Go(ctx, "generic", generic[int, string])

	wrapped := func(context.Context) { use(ctx) } // want `^ctx is`
	wrapped = logged(wrapped)
	spawn.Go(ctx, "wrapped", wrapped)
}

func logged(next work) work {
	return func(ctx context.Context) { next(ctx) }
}

func generic[K, V any](context.Context) { use(profiles.Root) } // want `^profiles.Root is`

func factory(made context.Context) work {
	return func(context.Context) { use(made) } // want `^made is`
}

func (s *server) stale(context.Context) { use(s.ctx) } // want `^s.ctx is`
