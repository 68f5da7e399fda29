package browser

import (
	"context"
	"encoding/json"
	"os"

	"github.com/chromedp/cdproto"

	"bulkhead/internal/ids"
	"bulkhead/internal/spawn"
	"bulkhead/profiles"
)

// Probe starts the local Chromium of ctx's profile as a session would, and returns its version. It opens no page and stores nothing.
func (b *Browsers) Probe(ctx context.Context) (version string, err error) {
	scope, err := profiles.From(ctx)
	if err != nil {
		return "", err
	}
	info := scope.Info()
	if info.Settings == nil {
		return "", info.Runnable()
	}
	s := &Session{pool: &pool{browsers: b}, kind: kindOf(info.Settings), record: record{id: ids.New()}, group: spawn.NewGroup(ctx, nil)}
	// With its folder made, a launch leaves no record for the janitor.
	if s.folder, err = b.folderOf(ctx, s.record); err != nil {
		return "", err
	}
	defer os.RemoveAll(s.folder)
	defer s.group.Stop(nil)
	for range launchTries {
		if version, err = s.askVersion(ctx); err == nil || ctx.Err() != nil {
			break
		}
	}
	return version, err
}

func (s *Session) askVersion(ctx context.Context) (string, error) {
	running, stop := context.WithCancel(s.group.Attach(ctx))
	defer stop()
	transport, explain, err := s.launch(running)
	if err != nil {
		return "", err
	}
	defer transport.Close()
	var answer cdproto.Message
	err = transport.Write(running, &cdproto.Message{ID: 1, Method: "Browser.getVersion"})
	for err == nil && answer.ID != 1 {
		err = transport.Read(running, &answer)
	}
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	var version struct{ Product string }
	if err == nil {
		err = json.Unmarshal(answer.Result, &version)
	}
	if err != nil {
		return "", explain(err)
	}
	return version.Product, nil
}
