package app

import (
	"context"
	"path/filepath"

	"bulkhead/internal/tools/files"
	"bulkhead/internal/workspace"
)

func (a *App) wireFiles() error {
	data, err := filepath.Abs(a.folder.dir)
	if err != nil {
		return err
	}
	// A sandbox's rules and a shell's pwd both have the real path.
	if data, err = filepath.EvalSymlinks(data); err != nil {
		return err
	}
	a.folders = workspace.New(filepath.Join(data, workspacesFolder))
	a.agent.Tools = append(a.agent.Tools, files.New(a.folders, a.vault.Reader)...)
	return nil
}

func (a *App) removeWorkspace(ctx context.Context, profileID string) {
	if err := a.folders.Remove(profileID); err != nil {
		a.log.ErrorContext(ctx, "cannot remove a deleted profile's workspace; delete it by hand", "error", err)
	}
}

// removeLeftWorkspaces finishes the deletions that a crash cut short. It goes by what the database
// says was deleted, not by what it lacks, or a wrong --database would cost every workspace.
func (a *App) removeLeftWorkspaces(ctx context.Context) {
	deleted, err := a.db.Deleted(ctx)
	if err != nil && ctx.Err() == nil {
		a.log.ErrorContext(ctx, "cannot look for the workspaces of deleted profiles", "error", err)
	}
	for _, id := range deleted {
		a.removeWorkspace(ctx, id)
	}
}
