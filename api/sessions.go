package api

import (
	"context"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"

	"bulkhead/api/internal/param"
	"bulkhead/gateway"
	"bulkhead/internal/fault"
	"bulkhead/internal/ids"
	"bulkhead/internal/sessions"
	"bulkhead/internal/usage"
	"bulkhead/profiles"
)

const maxNameBytes = 256 // of a session's name or a message's id

type messageList struct {
	param.InSession
	param.Paging
	param.FromEnd
}

type stopResult struct {
	Stopped bool `json:"stopped" doc:"False if no turn was running or waiting"`
}

const sessionPath = profilePath + "/sessions/{s}"

func (s *Server) addSessions() {
	handle(s, route{method: http.MethodPost, path: sessionPath + "/messages", summary: "Send a message: 202 once it is stored, or with wait=true 200 and the reply",
		status: http.StatusAccepted, maxBody: maxMessageBytes, rule: forTalkers("message.send")}, s.sendMessage)
	handle(s, route{method: http.MethodGet, path: sessionPath + "/messages", summary: "Read a session's transcript", rule: forTalkers("message.list")},
		func(ctx context.Context, in *messageList) (*answer[page[transcriptItem]], error) {
			session, err := sessionNamed(ctx, in.Session)
			if err != nil {
				return nil, err
			}
			return s.transcriptTail(ctx, session.ID, sessionURL(in.Profile, in.Session), in.Paging, in.Tail)
		})
	handle(s, route{method: http.MethodPost, path: sessionPath + "/stop", summary: "Stop a session's current turn", rule: forTalkers("session.stop")},
		func(ctx context.Context, in *param.InSession) (*answer[stopResult], error) {
			session, err := sessionNamed(ctx, in.Session)
			if err != nil {
				return nil, err
			}
			stopped, err := s.options.Gateway.Stop(ctx, session.ID)
			return reply(stopResult{Stopped: stopped}, err)
		})
	handle(s, route{method: http.MethodDelete, path: sessionPath, summary: "Delete a session", rule: forTalkers("session.delete").audited().atHolder()},
		func(ctx context.Context, in *param.InSession) (*none, error) {
			session, err := sessionNamed(ctx, in.Session)
			if err != nil {
				return nil, err
			}
			callOf(ctx).entry.Target = session.ID
			return nil, s.options.Gateway.DeleteSession(ctx, session.ID)
		})
	handle(s, route{method: http.MethodGet, path: profilePath + "/sessions", summary: "List the sessions; a chat token gets only its own", rule: forTalkers("session.list")}, s.listSessions)
}

// realmOf gives a profile's owners one set of session names, and anyone else a set of their own.
func realmOf(person profiles.Person) string {
	if person.Role == profiles.Owner {
		return "owners"
	}
	return person.ID
}

func sessionNamed(ctx context.Context, name string) (sessions.Ref, error) {
	scope, err := profiles.From(ctx)
	if err != nil {
		return sessions.Ref{}, err
	}
	return sessions.NewRef(scope.ID(), realmOf(scope.Run().Person), name), checkName("a session's name", name)
}

func checkName(what, name string) error {
	if name == "" || len(name) > maxNameBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return fault.New(fault.Invalid, "invalid_name", "%s must be 1 to %d bytes of UTF-8, without control characters", what, maxNameBytes)
	}
	return nil
}

// newMessage is a message as HTTP and WebSocket clients send it.
type newMessage struct {
	Text       string    `json:"text,omitempty" doc:"May be left out if there are files"`
	ID         string    `json:"id,omitempty" doc:"Sending the same id to the same session again runs nothing new"`
	Files      []newFile `json:"files,omitempty" doc:"At most 10, of 20 MiB in all"`
	Unattended bool      `json:"unattended,omitempty" doc:"Nobody is there to approve a dangerous command, so deny it at once"`
}

func (m newMessage) submission(ctx context.Context, sessionName string) (gateway.Submission, error) {
	session, err := sessionNamed(ctx, sessionName)
	if err != nil {
		return gateway.Submission{}, err
	}
	uploads, err := uploadsOf(m.Files)
	if err != nil {
		return gateway.Submission{}, err
	}
	if m.ID == "" {
		m.ID = ids.New()
	}
	return gateway.Submission{Session: session, ID: m.ID, Text: m.Text, Files: uploads, Unattended: m.Unattended}, checkName("a message's id", m.ID)
}

type sendInput struct {
	param.InSession
	Wait bool `query:"wait" doc:"Answer with the reply, once there is one"`
	Body newMessage
}

type receipt struct {
	ID        string     `json:"id"`
	Duplicate bool       `json:"duplicate" doc:"This id had been sent before"`
	Reply     string     `json:"reply,omitempty" doc:"With wait=true"`
	Earlier   string     `json:"earlier,omitempty" doc:"What the model said while it called tools, before the reply"`
	Seq       int64      `json:"seq,omitempty" doc:"The reply's"`
	Files     []fileLink `json:"files,omitempty" doc:"What the agent sent with the reply"`
}

type sendOutput struct {
	Status int
	Body   receipt
}

func (s *Server) sendMessage(ctx context.Context, in *sendInput) (*sendOutput, error) {
	submission, err := in.Body.submission(ctx, in.Session)
	if err != nil {
		return nil, err
	}
	fresh, err := s.options.Gateway.Submit(ctx, submission)
	out := &sendOutput{Status: http.StatusAccepted, Body: receipt{ID: submission.ID, Duplicate: !fresh}}
	if err != nil || !in.Wait {
		return out, err
	}
	in.Body, submission.Files = newMessage{}, nil
	callOf(ctx).doneWithBody()
	outcome, err := s.options.Gateway.Await(ctx, submission.Session.ID, submission.ID)
	if err != nil {
		return nil, err
	}
	// The wait may have been long, and a revoked token gets nothing more.
	if _, err := s.options.Tokens.Verify(ctx, callOf(ctx).credential); err != nil {
		return nil, err
	}
	files := locate(linksTo(outcome.Files), sessionURL(in.Profile, in.Session))
	if outcome.Kind == sessions.Error {
		kind := fault.Upstream
		if outcome.Code == usage.Exceeded {
			kind = fault.TooMany
		}
		return nil, failedTurn{newProblem(int(kind), outcome.Code, outcome.Text), files}
	}
	out.Body.Files = files
	out.Status, out.Body.Reply, out.Body.Earlier, out.Body.Seq = http.StatusOK, outcome.Text, outcome.Earlier, outcome.Seq
	return out, nil
}

func (s *Server) listSessions(ctx context.Context, in *profileList) (*answer[page[sessions.Session]], error) {
	realm := ""
	if person := callOf(ctx).person(); person.Role != profiles.Owner {
		realm = realmOf(person)
	}
	found, err := sessions.List(s.options.DB.Read(ctx), realm, in.From(), in.Limit+1)
	return reply(pageOf(found, in.Limit, func(s sessions.Session) string { return s.ID }), err)
}
