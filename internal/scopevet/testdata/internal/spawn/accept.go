package spawn

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

func owned(outer context.Context, wg *sync.WaitGroup, _ *errgroup.Group) {
	go func() {}()
	wg.Go(func() {})
	time.AfterFunc(0, func() {})
	context.AfterFunc(context.WithoutCancel(context.Background()), func() {})
	Go(context.TODO(), "owner", func(context.Context) { <-outer.Done() })
}
