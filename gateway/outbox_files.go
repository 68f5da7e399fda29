package gateway

import (
	"context"
	"fmt"
	"slices"

	"bulkhead/internal/channel"
	"bulkhead/internal/fault"
	"bulkhead/internal/media"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
)

// part is one message of a delivery: a text, or else a stored file.
type part struct {
	channel.Part
	File *filePart `json:"file,omitempty"`
}

type filePart struct {
	Session string     `json:"session"`
	ID      string     `json:"id"`
	Name    string     `json:"name"`
	Of      profileRef `json:"of,omitzero"` // the profile that keeps it, if not the bot's
}

// attach adds files after the text.
func (o *outgoing) attach(session string, files []sessions.File) *outgoing {
	for _, file := range files {
		o.parts = append(o.parts, part{File: &filePart{Session: session, ID: file.ID, Name: file.Name, Of: o.to.For}})
	}
	return o
}

// attempt sends one part.
type attempt func(ctx context.Context, to channel.Address) (id string, err error)

// attemptAt loads what a part needs, so that a failure of the database is not taken for one of a send.
func (c *chatChannel) attemptAt(ctx context.Context, bot channel.Bot, p part) (attempt, error) {
	if p.File == nil {
		return func(ctx context.Context, to channel.Address) (string, error) { return bot.Send(ctx, to, p.Part) }, nil
	}
	uploader, able := bot.(channel.Uploader)
	if !able {
		return refused("this chat takes only text"), nil
	}
	keeper := c.tenantOr(p.File.Of)
	if keeper == nil {
		return refused("it has been deleted"), nil
	}
	file, err := sessions.ReadFile(c.options.DB.Read(keeper.ctx), p.File.Session, p.File.ID)
	if fault.As(err) != nil {
		return refused("it has been deleted"), nil
	}
	return uploading(uploader, file), err
}

func refused(reason string) attempt {
	return func(context.Context, channel.Address) (string, error) {
		return "", &channel.SendError{Verdict: channel.Refused, Reason: reason}
	}
}

func uploading(uploader channel.Uploader, file media.File) attempt {
	return func(ctx context.Context, to channel.Address) (string, error) { return uploader.Upload(ctx, to, file) }
}

// excuseFile puts a text in the place of a file that will never be accepted.
func (c *chatChannel) excuseFile(ctx context.Context, row *outboxRow, reason string) error {
	reason = c.scrub(ctx, reason)
	c.options.Metrics.Deliveries.WithLabelValues(c.platform.Name(), "failed").Inc()
	c.options.Log.WarnContext(ctx, "a file could not be sent", "platform", c.platform.Name(), "chat", row.Chat, "cause", reason)
	excuse := fmt.Sprintf("I could not send the file `` %s `` (%s).", row.parts[row.PartsSent].File.Name, reason)
	row.parts[row.PartsSent], row.attempts, row.unknowns = c.compose(origin{}, excuse).parts[0], 0, 0
	return c.options.DB.Persist(ctx, row.saveWithParts)
}

// filesSent returns what a turn's tools have sent, in the order of the calls. Their results are stored as they finish.
func filesSent(tx *store.Tx, m *message) (files []sessions.File, err error) {
	const page = 100
	var byCall [][]sessions.File
	places := map[string]int{} // in byCall, by the call's id
	for after, more := m.messageSeq, m.messageSeq > 0; more && err == nil; {
		var events []sessions.Event
		events, more, err = sessions.After(tx, m.session, after, page)
		for _, event := range events {
			after = event.Seq
			if event.Kind == sessions.Step {
				for _, call := range event.Calls {
					places[call.ID], byCall = len(byCall), append(byCall, nil)
				}
			} else if place, called := places[event.CallID]; called && event.Kind == sessions.Result {
				byCall[place] = event.Files
			}
		}
	}
	return slices.Concat(byCall...), err
}
