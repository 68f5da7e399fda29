package api

import (
	"context"
	"net/http"
	"time"

	"bulkhead/api/internal/param"
	"bulkhead/internal/llm"
	"bulkhead/internal/sessions"
)

type transcriptList struct {
	param.OfTranscript
	param.Paging
	param.FromEnd
}

func (s *Server) addTranscripts() {
	handle(s, route{method: http.MethodGet, path: profilePath + "/transcripts/{id}", summary: "Read any session of the profile, a platform's too",
		rule: forOwners("transcript.get")},
		func(ctx context.Context, in *transcriptList) (*answer[page[transcriptItem]], error) {
			if err := sessions.Find(s.options.DB.Read(ctx), in.ID); err != nil {
				return nil, err
			}
			return s.transcriptTail(ctx, in.ID, transcriptURL(in.Profile, in.ID), in.Paging, in.Tail)
		})
	handle(s, route{method: http.MethodDelete, path: profilePath + "/transcripts/{id}", summary: "Delete any session of the profile",
		rule: forOwners("transcript.delete").audited().atHolder()},
		func(ctx context.Context, in *param.OfTranscript) (*none, error) {
			return nil, s.options.Gateway.DeleteSession(ctx, in.ID)
		})
}

type transcriptItem struct {
	Seq  int64     `json:"seq"`
	Role string    `json:"role" enum:"user,assistant,tool,error,reset,notice,summary,approval,decision,skill,undo,model,remark"`
	Text string    `json:"text"`
	At   time.Time `json:"at"`

	Speaker string `json:"speaker,omitempty" doc:"Who wrote it, in a chat that people share"`
	eventDetail
}

// eventDetail is what clients see of an event besides its text. Reasoning is never part of it.
type eventDetail struct {
	ID     string     `json:"id,omitempty" doc:"The id of the message that it is, or that it answers"`
	Calls  []llm.Call `json:"calls,omitempty"`
	CallID string     `json:"call_id,omitempty"`
	Tool   string     `json:"tool,omitempty"`
	Failed bool       `json:"failed,omitempty"`
	Code   string     `json:"code,omitempty"`
	Usage  llm.Usage  `json:"usage,omitzero"`
	Files  []fileLink `json:"files,omitempty"`

	Approval  string    `json:"approval,omitempty"`
	Decision  string    `json:"decision,omitempty"`
	Reasons   []string  `json:"reasons,omitempty"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`

	Undone     bool  `json:"undone,omitempty" doc:"A later undo took it back, so the model no longer sees it"`
	UndoesFrom int64 `json:"undoes_from,omitempty" doc:"Of an undo: the seq of the message whose turn it takes back"`
}

func detailOf(e sessions.Event) eventDetail {
	return eventDetail{
		ID: e.MessageID, Calls: e.Calls, CallID: e.CallID, Tool: e.Tool, Failed: e.Failed, Code: e.Code, Usage: e.Usage, Files: linksTo(e.Files),
		Approval: e.Approval, Decision: e.Decision, Reasons: e.Reasons, ExpiresAt: e.ExpiresAt, Undone: e.Undone, UndoesFrom: e.From,
	}
}

// transcriptTail starts that many items before the end, unless the query has a cursor.
func (s *Server) transcriptTail(ctx context.Context, session, at string, query param.Paging, tail int64) (*answer[page[transcriptItem]], error) {
	if tail > 0 && query.From() == "" {
		last, err := sessions.LastSeq(s.options.DB.Read(ctx), session)
		if err != nil {
			return nil, err
		}
		query.Cursor = seqCursor(max(0, last-tail))
	}
	return s.transcript(ctx, session, at, query)
}

func (s *Server) transcript(ctx context.Context, session, at string, query param.Paging) (*answer[page[transcriptItem]], error) {
	after, err := query.FromSeq()
	if err != nil {
		return nil, err
	}
	events, more, err := sessions.After(s.options.DB.Read(ctx), session, after, query.Limit)
	items := page[transcriptItem]{Items: make([]transcriptItem, len(events))}
	for i, event := range events {
		role := string(event.Kind)
		switch event.Kind {
		case sessions.Message, sessions.Steer:
			role = "user"
		case sessions.Step, sessions.Reply:
			role = "assistant"
		}
		items.Items[i] = transcriptItem{Seq: event.Seq, Role: role, Text: event.Text, At: event.At, Speaker: event.Speaker, eventDetail: detailOf(event)}
		locate(items.Items[i].Files, at)
	}
	if more {
		items.Next = new(seqCursor(events[len(events)-1].Seq))
	}
	return reply(items, err)
}
