package profiles_test

import (
	"context"
	"net/http"
	"os"
	"os/exec"

	_ "bulkhead/api"
	_ "bulkhead/internal/fake/model"
	"bulkhead/internal/spawn"
)

func init() {
	ctx := context.Background()
	go http.Get(os.Getenv("URL"))
	spawn.Go(ctx, "test", func(context.Context) { exec.CommandContext(ctx, "sh") })
}
