package api

import (
	"context"
	"net/http"

	"bulkhead/api/internal/param"
	"bulkhead/curator"
	"bulkhead/internal/skills"
)

type startCurationInput struct {
	param.InProfile
	Body *curationOptions
}

type curationOptions struct {
	DryRun bool `json:"dry_run,omitempty" doc:"Report what the run would do, and change nothing"`
}

type ofCuration struct {
	param.InProfile
	ID string `path:"id"`
}

type acceptCurationInput struct {
	param.InProfile
	ID   string `path:"id"`
	Body *curationChoice
}

type curationChoice struct {
	Only []string `json:"only,omitempty" minItems:"1" maxItems:"200" doc:"Apply only the changes to these skills, and those that go with them"`
}

type undoCurationInput struct {
	param.InProfile
	ID   string `path:"id"`
	Body *curationUndo
}

type curationUndo struct {
	Force bool `json:"force,omitempty" doc:"Also over later changes to the same skills, which stay in their history"`
}

func (s *Server) addCurator() {
	const all, one = profilePath + "/curator/runs", profilePath + "/curator/runs/{id}"
	c, library := s.options.Curator, s.options.Skills
	handle(s, route{method: http.MethodGet, path: profilePath + "/curator", summary: "Show the curator's next run, open proposals and skills", rule: forOwners("curator.status")},
		func(ctx context.Context, _ *param.InProfile) (*answer[curator.Overview], error) {
			return reply(c.Overview(ctx))
		})
	handle(s, route{method: http.MethodPost, path: all, summary: "Start a run of the curator", status: http.StatusAccepted, rule: forOwners("curator.run").audited().atHolder()},
		func(ctx context.Context, in *startCurationInput) (*answer[curator.Curation], error) {
			run, err := c.Start(ctx, orEmpty(in.Body).DryRun)
			if err == nil {
				callOf(ctx).entry.Target = run.ID
			}
			return reply(run, err)
		})
	handle(s, route{method: http.MethodGet, path: all, summary: "List the curator's runs, newest first", rule: forOwners("curator.list")},
		func(ctx context.Context, in *profileList) (*answer[page[curator.Curation]], error) {
			before, err := in.FromSeq()
			if err != nil {
				return nil, err
			}
			found, err := c.List(ctx, before, in.Limit+1)
			return reply(pageOf(found, in.Limit, func(run curator.Curation) string { return seqCursor(run.Seq) }), err)
		})
	handle(s, route{method: http.MethodGet, path: one, summary: "Get a run's report with its diffs", rule: forOwners("curator.get")},
		func(ctx context.Context, in *ofCuration) (*answer[curator.Curation], error) {
			return reply(c.Get(ctx, in.ID))
		})
	handle(s, route{method: http.MethodPost, path: one + "/accept", summary: "Apply the changes that a run proposed", rule: forOwners("curator.accept").audited().atHolder()},
		func(ctx context.Context, in *acceptCurationInput) (*answer[curator.Curation], error) {
			return reply(c.Accept(ctx, in.ID, orEmpty(in.Body).Only...))
		})
	handle(s, route{method: http.MethodPost, path: one + "/reject", summary: "Turn down the changes that a run proposed", rule: forOwners("curator.reject").audited().atHolder()},
		func(ctx context.Context, in *ofCuration) (*answer[curator.Curation], error) {
			return reply(c.Reject(ctx, in.ID))
		})
	handle(s, route{method: http.MethodPost, path: one + "/undo", summary: "Take back the changes that a run applied", rule: forOwners("curator.undo").audited().atHolder()},
		func(ctx context.Context, in *undoCurationInput) (*answer[curator.Curation], error) {
			return reply(c.Undo(ctx, in.ID, orEmpty(in.Body).Force))
		})
	handle(s, route{method: http.MethodPost, path: skillPath + "/pin", summary: "Keep the curator off a skill", rule: forOwners("skill.pin").audited().atHolder()},
		func(ctx context.Context, in *param.OfSkill) (*answer[skills.Skill], error) {
			return reply(library.Pin(ctx, in.Name, true))
		})
	handle(s, route{method: http.MethodPost, path: skillPath + "/unpin", summary: "Take a skill's pin off", rule: forOwners("skill.unpin").audited().atHolder()},
		func(ctx context.Context, in *param.OfSkill) (*answer[skills.Skill], error) {
			return reply(library.Pin(ctx, in.Name, false))
		})
	handle(s, route{method: http.MethodPost, path: skillPath + "/adopt", summary: "Hand a skill over to the curator", rule: forOwners("skill.adopt").audited().atHolder()},
		func(ctx context.Context, in *param.OfSkill) (*answer[skills.Skill], error) {
			return reply(library.Adopt(ctx, in.Name))
		})
}
