package contexts

import (
	"context"
	. "context"
)

var fresh = context.Background // want `context.Background has no scope.*: take a ctx parameter`

func rejected(ctx Context) {
	_ = TODO()                     // want `context.TODO has no scope`
	_ = context.WithoutCancel(ctx) // want `context.WithoutCancel keeps a scope alive.*: use spawn.Go`
}
