package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"bulkhead/internal/fault"
	"bulkhead/internal/media"
	"bulkhead/internal/textfile"
	"bulkhead/internal/tools"
	"bulkhead/internal/workspace"
	"bulkhead/kanban"
	"bulkhead/profiles"
)

// maxBytesAtOnce bounds what one call reads into memory. The board has limits of its own.
const maxBytesAtOnce = 64 << 20

func (r *run) inputsFolder() string { return path.Join("kanban", r.claim.Task()) }

// asWorker returns a context whose workspace is the worker's.
func (r *run) asWorker(ctx context.Context) (context.Context, error) {
	return r.options.Enter(ctx, profiles.Run{Kind: profiles.Worker, Person: r.claim.Person(), Board: r.claim.Board(), Task: r.claim.Task()})
}

// sources are the tasks whose files a worker gets: its own, its parents and those that it was split from.
func (r *run) sources() []kanban.Parent {
	return slices.Concat([]kanban.Parent{{ID: r.task.ID, Artifacts: r.task.Artifacts}}, r.task.Parents, r.task.StepOf)
}

// placeInputs copies those files into the worker's workspace, and returns a line for each.
func (r *run) placeInputs(ctx context.Context) (lines []string, err error) {
	if ctx, err = r.asWorker(ctx); err != nil {
		return nil, err
	}
	for _, from := range r.sources() {
		for _, artifact := range from.Artifacts {
			at := path.Join(r.inputsFolder(), from.ID, artifact.Name)
			if from.ID == r.task.ID {
				at = path.Join(r.inputsFolder(), artifact.Name)
			}
			switch err := r.placeInput(ctx, from.ID, artifact.Name, at); {
			case fault.As(err) != nil:
				lines = append(lines, fmt.Sprintf("- %s of task %s could not be put in your workspace: %v", artifact.Name, from.ID, err))
			case err != nil:
				return nil, err
			default:
				lines = append(lines, fmt.Sprintf("- %s (%d bytes, from task %s)", at, artifact.Size, from.ID))
			}
		}
	}
	return latest(lines, parentsRoom), nil
}

func (r *run) placeInput(ctx context.Context, task, name, at string) error {
	if r.claim.Resumed() { // it may have changed its copy since
		if file, err := r.open(ctx, at); err == nil {
			return file.Close()
		}
	}
	file, err := r.held.ReadArtifact(ctx, r.claim.Board(), task, name)
	if err != nil {
		return err
	}
	return r.options.Folders.Write(ctx, at, file.Data)
}

// removeInputs deletes a finished task's copies, which would otherwise fill the workspace. The board keeps the originals.
func (r *run) removeInputs(ctx context.Context) {
	if !r.finished.Load() || !slices.ContainsFunc(r.sources(), func(p kanban.Parent) bool { return len(p.Artifacts) > 0 }) {
		return
	}
	worker, err := r.asWorker(ctx)
	if err != nil {
		return // the profile has gone, with its workspace
	}
	place, err := r.locate(worker, r.inputsFolder())
	if err == nil {
		defer place.Root.Close()
		err = place.Root.RemoveAll(place.Path)
	}
	if err != nil {
		r.options.Log.WarnContext(ctx, "cannot remove a finished task's files from the workspace", "task", r.claim.Task(), "error", err)
	}
}

func (w *Workers) locate(ctx context.Context, name string) (*workspace.Place, error) {
	area, err := w.options.Folders.Open(ctx)
	if err != nil {
		return nil, err
	}
	return area.Locate(name)
}

func (w *Workers) open(ctx context.Context, name string) (io.ReadCloser, error) {
	place, err := w.locate(ctx, name)
	if err != nil {
		return nil, err
	}
	defer place.Root.Close()
	file, info, err := place.Open()
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, errors.Join(tools.Refuse("%s is a folder; list its files, or pack it into one", name), file.Close())
	}
	return file, nil
}

// readArtifacts reads files of the run's workspace that are to leave the profile: all of them, or none.
func (w *Workers) readArtifacts(ctx context.Context, paths []string) (files []media.File, err error) {
	total := 0
	for _, name := range paths {
		source, err := w.open(ctx, name)
		if err != nil {
			return nil, err
		}
		data, err := media.Read(source)
		err = errors.Join(err, source.Close())
		if total += max(len(data), 1<<20); errors.Is(err, media.ErrTooLarge) || total > maxBytesAtOnce {
			return nil, tools.Refuse("%s is too much: a file may have %d MiB, and a task few of them; compress them, or leave some out", name, media.MaxBytes>>20)
		} else if err != nil {
			return nil, err
		}
		file, err := w.asArtifact(ctx, path.Base(name), data)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(files, func(other media.File) bool { return other.Name == file.Name }) {
			return nil, tools.Refuse("two of the artifacts are named %s; list it once, or rename one", file.Name)
		}
		files = append(files, file)
	}
	return files, nil
}

// asArtifact refuses a file with a secret in it, since changing its bytes could damage it without a word.
func (w *Workers) asArtifact(ctx context.Context, name string, data []byte) (media.File, error) {
	scrubber, err := w.options.Secrets.Scrubber(ctx)
	if err != nil {
		return media.File{}, err
	}
	decoded, _ := textfile.Decode(data) // for UTF-16; what is not text is searched as it is
	for _, text := range []string{name, media.CleanName(name), string(data), decoded} {
		if scrubber.Scrub(text) != text {
			return media.File{}, tools.Refuse("%s holds one of this profile's secrets; make a copy without it", name)
		}
	}
	return media.New(name, data), nil
}
