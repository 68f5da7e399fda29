package goroutines

import (
	"context"
	"sync"
	clock "time"

	"golang.org/x/sync/errgroup"
)

type pool struct{ sync.WaitGroup }

func rejected(ctx context.Context, wg *sync.WaitGroup, p *pool) {
	go func() {}()                    // want `a go statement starts a goroutine .*: use spawn.Go`
	wg.Go(func() {})                  // want `WaitGroup\).Go hands its goroutines no context.*: use spawn.Each`
	p.Go(func() {})                   // want `WaitGroup\).Go`
	_ = wg.Go                         // want `WaitGroup\).Go`
	_ = (*sync.WaitGroup).Go          // want `WaitGroup\).Go`
	var _ errgroup.Group              // want `errgroup.Group hands`
	errgroup.WithContext(ctx)         // want `errgroup.WithContext hands`
	clock.AfterFunc(0, func() {})     // want `time.AfterFunc runs .*: use spawn.After`
	context.AfterFunc(ctx, func() {}) // want `context.AfterFunc runs`
}
