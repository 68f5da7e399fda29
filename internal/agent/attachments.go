package agent

import (
	"context"
	"fmt"
	"path"
	"strings"

	"bulkhead/internal/fault"
	"bulkhead/internal/llm"
	"bulkhead/internal/sessions"
	"bulkhead/internal/textfile"
	"bulkhead/internal/workspace"
)

// A text file up to this size is quoted in its message, which saves a call and serves those who have no tools.
const maxQuotedBytes = 16 << 10

func inboxPath(file sessions.File) string { return path.Join(workspace.Inbox, file.ID[:6], file.Name) }

// describeAttachments tells the model of each message's files, and puts the running turn's in the workspace.
func (t *turn) describeAttachments(ctx context.Context) error {
	h := t.history
	for i := range h.events {
		event := &h.events[i]
		if event.Kind != sessions.Message {
			continue
		}
		for _, file := range event.Files {
			arrived := event.Seq == t.given.MessageSeq && len(h.turn.steps()) == 0
			note, err := t.describe(ctx, file, arrived)
			if err != nil {
				return err
			}
			event.Text = strings.TrimSpace(event.Text + "\n\n" + note)
		}
	}
	return nil
}

func (t *turn) describe(ctx context.Context, file sessions.File, arrived bool) (string, error) {
	note := fmt.Sprintf("Attached: %s, %s, %d bytes", file.Name, file.MediaType, file.Size)
	keep, quote := arrived && t.opensFiles(), !file.Picture && file.Size <= maxQuotedBytes
	var data []byte
	if keep || quote {
		stored, err := sessions.ReadFile(t.DB.Read(ctx), t.history.session, file.ID)
		if err != nil && fault.As(err) == nil {
			return "", err
		} else if err != nil {
			return "(" + note + ". It is no longer stored.)", nil
		}
		data = stored.Data
	}
	if t.opensFiles() {
		where := ". It is in your workspace at " + inboxPath(file)
		if keep {
			if err := t.Folders.Write(ctx, inboxPath(file), data); err != nil {
				where = ". It could not be put in your workspace: " + t.explain(ctx, err)
				t.history.altered = file.ID // later turns will describe it otherwise
			}
		}
		note += where
	}
	if text, err := textfile.Decode(data); quote && err == nil {
		return "(" + note + ". Its content follows.)\n" + t.scrubber.Scrub(text), nil
	}
	if !t.opensFiles() && !file.Picture {
		note += ". You have no tool that opens it"
	}
	return "(" + note + ".)", nil
}

func (t *turn) showPictures(ctx context.Context, m *llm.Message, files []sessions.File, sees bool) error {
	for _, file := range files {
		if !file.Picture {
			continue
		}
		if !sees {
			m.Text += "\n(" + file.Name + " is a picture, and you cannot see pictures.)"
			continue
		}
		picture, loaded := t.pictures[file.ID]
		if !loaded {
			var err error
			if picture, err = sessions.ReadPicture(t.DB.Read(ctx), t.history.session, file.ID); fault.As(err) != nil {
				continue
			} else if err != nil {
				return err
			}
			if t.pictures == nil {
				t.pictures = map[string]llm.Image{}
			}
			t.pictures[file.ID] = picture
		}
		m.Images = append(m.Images, picture)
	}
	return nil
}
