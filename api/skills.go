package api

import (
	"context"
	"net/http"
	"slices"

	"bulkhead/api/internal/param"
	"bulkhead/internal/skills"
)

const (
	skillPath         = profilePath + "/skills/{name}"
	maxSkillBodyBytes = 32 << 20 // the largest skill, with room for base64 and JSON's escapes
)

// skillView is what GET answers, and PUT takes it back as it is.
type skillView struct {
	skills.Skill
	skills.Bundle
	Outcome  string   `json:"outcome,omitempty" readOnly:"true" enum:"created,updated,unchanged" doc:"What a PUT or a restore did"`
	Warnings []string `json:"warnings,omitempty" readOnly:"true"`
}

type skillVersionView struct {
	skills.Version
	skills.Bundle
}

type listSkillsInput struct {
	param.InProfile
	param.Paging
	State string `query:"state" enum:"active,stale,archived" doc:"Without it, all but the archived"`
}

type putSkillInput struct {
	param.OfSkill
	Body skillView
}

type listSkillVersionsInput struct {
	param.OfSkill
	param.Paging
}

type skillVersionInput struct {
	param.OfSkill
	Version int64 `path:"version"`
}

type restoreSkillInput struct {
	param.OfSkill
	Body *skillRestoration
}

type skillRestoration struct {
	Version int64 `json:"version,omitempty" minimum:"1" doc:"Without it, the latest"`
}

func (s *Server) addSkills() {
	library := s.options.Skills
	handle(s, route{method: http.MethodGet, path: profilePath + "/skills", summary: "List a profile's skills, its templates' included", rule: forOwners("skill.list")}, s.listSkills)
	handle(s, route{method: http.MethodGet, path: skillPath, summary: "Get a skill with its files", rule: forOwners("skill.get")},
		func(ctx context.Context, in *param.OfSkill) (*answer[skillView], error) {
			skill, files, err := library.Get(ctx, in.Name)
			if err != nil {
				return nil, err
			}
			return reply(skillView{Skill: *skill, Bundle: files.Bundle()}, nil)
		})
	handle(s, route{method: http.MethodPut, path: skillPath, summary: "Create or replace a skill; its earlier versions stay",
		maxBody: maxSkillBodyBytes, rule: forOwners("skill.put").audited().atHolder()},
		func(ctx context.Context, in *putSkillInput) (*answer[skillView], error) {
			files, err := in.Body.Files()
			if err != nil {
				return nil, err
			}
			saved, err := library.Put(ctx, in.Name, files, in.Body.Origin)
			return reply(viewOfSaved(saved, files), err)
		})
	handle(s, route{method: http.MethodDelete, path: skillPath, summary: "Archive a skill", rule: forOwners("skill.delete").audited().atHolder()},
		func(ctx context.Context, in *param.OfSkill) (*none, error) { return nil, library.Archive(ctx, in.Name) })
	handle(s, route{method: http.MethodGet, path: skillPath + "/versions", summary: "List a skill's versions, oldest first", rule: forOwners("skill.versions")},
		func(ctx context.Context, in *listSkillVersionsInput) (*answer[page[skills.Version]], error) {
			after, err := in.FromSeq()
			if err != nil {
				return nil, err
			}
			versions, err := library.Versions(ctx, in.Name, after, in.Limit+1)
			return reply(pageOf(versions, in.Limit, func(v skills.Version) string { return seqCursor(v.Version) }), err)
		})
	handle(s, route{method: http.MethodGet, path: skillPath + "/versions/{version}", summary: "Get one version of a skill with its files", rule: forOwners("skill.version")},
		func(ctx context.Context, in *skillVersionInput) (*answer[skillVersionView], error) {
			version, files, err := library.GetVersion(ctx, in.Name, in.Version)
			return reply(skillVersionView{version, files.Bundle()}, err)
		})
	handle(s, route{method: http.MethodPost, path: skillPath + "/restore", summary: "Bring back an archived skill, or an earlier version as a new one",
		rule: forOwners("skill.restore").audited().atHolder()}, s.restoreSkill)
}

func viewOfSaved(saved skills.Saved, files skills.Files) skillView {
	return skillView{Skill: saved.Skill, Bundle: files.Bundle(), Outcome: saved.Outcome, Warnings: saved.Warnings}
}

func (s *Server) listSkills(ctx context.Context, in *listSkillsInput) (*answer[page[skills.Skill]], error) {
	list := s.options.Skills.List
	if in.State == skills.Archived {
		list = s.options.Skills.ListArchived
	}
	all, err := list(ctx)
	rest := slices.DeleteFunc(all, func(skill skills.Skill) bool {
		return skill.Name <= in.From() || in.State != "" && skill.State != in.State
	})
	return reply(pageOf(rest, in.Limit, func(skill skills.Skill) string { return skill.Name }), err)
}

func (s *Server) restoreSkill(ctx context.Context, in *restoreSkillInput) (*answer[skillView], error) {
	saved, err := s.options.Skills.Restore(ctx, in.Name, orEmpty(in.Body).Version)
	if err != nil {
		return nil, err
	}
	_, files, err := s.options.Skills.GetVersion(ctx, in.Name, saved.Version)
	return reply(viewOfSaved(saved, files), err)
}
