package spawned

import (
	"context"
	"net/http"

	"bulkhead/internal/spawn"
)

func Go(func(context.Context)) {}

func (s *server) serve(ctx context.Context) { use(ctx, s.requests) }

func accepted(ctx context.Context, s *server, r *http.Request, g *spawn.Group, j job) {
	spawn.Go(r.Context(), "own", func(ctx context.Context) {
		child, cancel := context.WithCancel(g.Attach(ctx))
		defer cancel()
		use(child, r.URL, j.name, nil)

		request := r.WithContext(ctx)
		use(request.Context())
		local := server{ctx: ctx}
		use(local.ctx)
		for _, each := range []context.Context{ctx, child} {
			use(each)
		}
		use(func(r *http.Request) { use(r.Context()) })
		s.ctx = ctx
	})

	done := ctx.Done()
	helper := func(ctx context.Context) { use(ctx) }
	var later func()
	spawn.Go(ctx, "closures", func(ctx context.Context) {
		<-done
		helper(ctx)
		later = func() { use(ctx) }
		later()
	})

	spawn.Go(s.ctx, "method", s.serve)
	spawn.Try(func() { use(ctx) })
	Go(func(context.Context) { use(ctx) })
}
