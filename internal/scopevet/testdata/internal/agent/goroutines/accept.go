package goroutines

import (
	"sync"
	"time"
)

type WaitGroup struct{}

func (WaitGroup) Go() {}

func AfterFunc() {}

func accepted(wg *sync.WaitGroup) {
	wg.Wait()
	time.NewTimer(0).Stop()
	WaitGroup{}.Go()
	AfterFunc()
}
