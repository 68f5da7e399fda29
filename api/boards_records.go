package api

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"bulkhead/api/internal/param"
	"bulkhead/internal/fault"
	"bulkhead/internal/media"
	"bulkhead/internal/runs"
	"bulkhead/internal/sessions"
	"bulkhead/internal/tokens"
	"bulkhead/kanban"
	"bulkhead/profiles"
)

type runTranscript struct {
	param.OfRun
	param.Paging
}

type taskSubscriber struct {
	Profile string `json:"profile,omitempty" doc:"The member whose bot or session is told; an owner's own by default"`
	Chat    string `json:"chat,omitempty" doc:"PLATFORM:CHAT, PLATFORM:CHAT:THREAD, or PLATFORM for its home chat; PLATFORM is telegram, discord or slack"`
	Session string `json:"session,omitempty" doc:"The client's own name for a session that exists"`
}

func (s *Server) addTaskRecords() {
	boards := s.options.Boards
	handleBoard(s, route{method: http.MethodGet, path: taskPath + "/runs/{run}", rule: allow("task.run", tokens.Owner),
		summary: "Read a run's record; its prompt and tools are for admins and the owners of its profile"},
		func(ctx context.Context, in *param.OfRun) (*answer[kanban.TaskRun], error) {
			return reply(boards.Run(ctx, in.Board, in.ID, in.Run))
		})
	handleBoard(s, route{method: http.MethodGet, path: taskPath + "/runs/{run}/transcript", rule: allow("task.transcript", tokens.Owner),
		summary: "Read a run's transcript, as an admin or an owner of its profile"}, s.runTranscript)

	attach := taskChange(http.MethodPost, "/artifacts", "attach", "Attach a file to a task, in place of any of that name")
	attach.maxBody = maxMessageBytes
	handleBoard(s, attach, func(ctx context.Context, in *taskInput[newFile]) (*taskAnswer, error) {
		upload, err := in.Body.upload()
		if err != nil {
			return nil, fault.New(fault.Invalid, "invalid_file", "%v", err)
		}
		return reply(boards.Attach(ctx, in.Board, in.ID, media.New(upload.Name, upload.Data)))
	})
	s.handleRaw(route{method: http.MethodGet, path: taskPath + "/artifacts/{file}", summary: "Download a file of a task", rule: allow("task.artifact", tokens.Owner)}, s.serveArtifact)

	handleBoard(s, taskChange(http.MethodPost, "/subscribe", "subscribe", "Have a chat or session told of a task's blocks and result"),
		func(ctx context.Context, in *taskInput[taskSubscriber]) (*none, error) {
			ctx, to, err := s.subscriber(ctx, in.Board, in.Body)
			if err != nil {
				return nil, err
			}
			if err := s.checkAddress(ctx, to); err != nil {
				return nil, err
			}
			return nil, boards.Subscribe(ctx, in.Board, in.ID, to)
		})
	handleBoard(s, taskChange(http.MethodPost, "/unsubscribe", "unsubscribe", "End a subscription"),
		func(ctx context.Context, in *taskInput[taskSubscriber]) (*none, error) {
			ctx, to, err := s.subscriber(ctx, in.Board, in.Body)
			if err != nil {
				return nil, err
			}
			return nil, boards.Unsubscribe(ctx, in.Board, in.ID, to)
		})
}

func (s *Server) runTranscript(ctx context.Context, in *runTranscript) (*answer[page[transcriptItem]], error) {
	run, err := s.options.Boards.Run(ctx, in.Board, in.ID, in.Run)
	if err != nil {
		return nil, err
	}
	if run.Session == "" {
		return nil, fault.New(fault.NotFound, "transcript_not_found", "a run's transcript is only for admins and the owners of its profile, %s", run.Profile)
	}
	if ctx, err = s.enterByHand(ctx, run.Profile, run.ProfileID); err != nil {
		return nil, fault.New(fault.NotFound, "transcript_not_found", "the transcript was deleted with its profile, %s", run.Profile)
	}
	session := runs.SessionOf(run.ProfileID, profiles.Worker, run.Session)
	return s.transcript(ctx, session.ID, transcriptURL(run.Profile, session.ID), in.Paging)
}

func (s *Server) serveArtifact(w http.ResponseWriter, r *http.Request) error {
	ctx, err := s.asBoardActor(r.Context())
	if err != nil {
		return err
	}
	file, err := s.options.Boards.ReadArtifact(ctx, pathParam(r, "b"), pathParam(r, "id"), pathParam(r, "file"))
	if err != nil {
		return err
	}
	download(w, r, file)
	return nil
}

// subscriber enters the profile whose chat is meant.
func (s *Server) subscriber(ctx context.Context, board string, asked taskSubscriber) (_ context.Context, to kanban.Address, err error) {
	own := profiles.NameIn(ctx)
	switch {
	case (asked.Chat == "" || asked.Chat == "api") && asked.Session == "":
		return nil, to, fault.New(fault.Invalid, "invalid_chat", "give a `chat`, such as telegram:CHAT, or a `session`")
	case own != "" && asked.Profile != "" && asked.Profile != own:
		return nil, to, profiles.NotFound(asked.Profile)
	case own == "":
		if ctx, err = s.enterMember(ctx, board, asked.Profile); err != nil {
			return nil, to, err
		}
	}
	if to.Chat = cmp.Or(asked.Chat, "api"); asked.Session != "" {
		session, err := sessionNamed(ctx, asked.Session)
		return ctx, kanban.Address{Chat: to.Chat, Session: session.ID}, err
	}
	return ctx, to, nil
}

func (s *Server) enterMember(ctx context.Context, board, name string) (context.Context, error) {
	found, err := s.options.Boards.Board(ctx, board)
	if err != nil {
		return nil, err
	}
	info, err := s.options.Registry.Get(name)
	if err != nil || !slices.Contains(found.Members, name) {
		return nil, fault.New(fault.Invalid, "not_a_member", "give as `profile` the member whose chat is to be told: %.400s", strings.Join(found.Members, ", "))
	}
	return s.enterByHand(ctx, name, info.ID)
}

// checkAddress refuses one where a notice would never arrive.
func (s *Server) checkAddress(ctx context.Context, to kanban.Address) error {
	if to.Session != "" {
		if err := sessions.Find(s.options.DB.Read(ctx), to.Session); err != nil {
			return err
		}
	}
	_, err := s.options.Gateway.Host().Compose(ctx, runs.Notice{Chat: to.Chat})
	return err
}
