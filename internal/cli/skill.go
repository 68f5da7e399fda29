package cli

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"bulkhead/internal/skills"
	"bulkhead/internal/textfile"
)

// skillView is the API's answer about one skill.
type skillView struct {
	skills.Skill
	skills.Bundle
	Outcome  string   `json:"outcome,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

func skillPath(profile, name string, rest ...string) string {
	return profilePath(profile, append([]string{"skills", name}, rest...)...)
}

func (v *invocation) newSkill() *cobra.Command {
	var archived bool
	var version int64
	listing := &cobra.Command{
		Use: "list PROFILE", Short: "List a profile's skills, its templates' included",
		Example: "  bulkhead skill list acme\n  bulkhead skill list acme --archived",
		Args:    takes(1, 1), ValidArgsFunction: v.completeProfile,
		RunE: v.run(func(ctx context.Context, args []string) error { return v.listSkills(ctx, args[0], archived) }),
	}
	listing.Flags().BoolVar(&archived, "archived", false, "the archived skills instead")
	show := &cobra.Command{
		Use: "show PROFILE NAME [FILE]", Short: "Print a skill's SKILL.md, or another of its files",
		Example: "  bulkhead skill show acme release-notes\n  bulkhead skill show acme release-notes scripts/changes.sh --version 2",
		Args:    takes(2, 3), ValidArgsFunction: v.completeProfile,
		RunE: v.run(func(ctx context.Context, args []string) error { return v.showSkill(ctx, args, version) }),
	}
	show.Flags().Int64Var(&version, "version", 0, "an earlier version, by its `number`")
	return group(&cobra.Command{
		Use: "skill", Short: "Import, export, list and restore skills",
		Example: "  bulkhead skill import acme ./skills\n  bulkhead skill list acme",
	}, listing, show, v.newSkillImport(), v.newSkillExport(),
		&cobra.Command{
			Use: "history PROFILE NAME", Short: "List a skill's versions", Example: "  bulkhead skill history acme release-notes",
			Args: takes(2, 2), ValidArgsFunction: v.completeProfile, RunE: v.run(v.skillHistory),
		},
		&cobra.Command{
			Use: "restore PROFILE NAME [VERSION]", Short: "Bring back an archived skill, or an earlier version as a new one",
			Example: "  bulkhead skill restore acme release-notes\n  bulkhead skill restore acme release-notes 2",
			Args:    takes(2, 3), ValidArgsFunction: v.completeProfile, RunE: v.run(v.restoreSkill),
		},
		&cobra.Command{
			Use: "delete PROFILE NAME", Short: "Archive a skill; restore brings it back", Example: "  bulkhead skill delete acme release-notes",
			Args: takes(2, 2), ValidArgsFunction: v.completeProfile, RunE: v.run(v.archiveSkill),
		})
}

func (v *invocation) listSkills(ctx context.Context, profile string, archived bool) error {
	path, none := profilePath(profile, "skills"), "There is no skill; `bulkhead skill import` adds some."
	if archived {
		path, none = path+"?state="+skills.Archived, "No skill is archived."
	}
	return showList(ctx, v, path, 0, none, "NAME\tSTATE\tORIGIN\tTEMPLATE\tVERSION\tUSES\tDESCRIPTION", func(s skills.Skill) []string {
		return []string{s.Name, s.State, s.Origin, s.Template, number(s.Version), number(s.Uses), brief(s.Description, 60)}
	})
}

// skillAt is the path of one version of a skill, or with 0 of the current one.
func skillAt(profile, name string, version int64) string {
	if version == 0 {
		return skillPath(profile, name)
	}
	return skillPath(profile, name, "versions", number(version))
}

func (v *invocation) showSkill(ctx context.Context, args []string, version int64) error {
	var current skillView
	var earlier struct {
		skills.Version
		skills.Bundle
	}
	answer, bundle := any(&current), &current.Bundle
	if version != 0 {
		answer, bundle = &earlier, &earlier.Bundle
	}
	if err := v.api.get(ctx, skillAt(args[0], args[1], version), answer); err != nil {
		return err
	}
	files, err := bundle.Files()
	if err != nil {
		return err
	}
	path, all := skills.MainFile, strings.Join(slices.Sorted(maps.Keys(files)), ", ")
	if len(args) == 3 {
		path = args[2]
	}
	file, found := files[path]
	if !found {
		return fmt.Errorf("%s has no file %s; it has %s", args[1], path, all)
	}
	if v.json {
		v.result(answer)
		return nil
	}
	text, err := textfile.Decode(file.Data)
	if err != nil {
		return fmt.Errorf("%s is not text; `bulkhead skill export` writes it to a folder", path)
	}
	v.line("%s", strings.TrimSuffix(text, "\n"))
	if len(args) == 2 && len(files) > 1 {
		v.note("Files: %s", all)
	}
	if current.State == skills.Archived {
		v.note("This skill is archived; `bulkhead skill restore %s %s` brings it back.", args[0], args[1])
	}
	return nil
}

func (v *invocation) skillHistory(ctx context.Context, args []string) error {
	return showList(ctx, v, skillPath(args[0], args[1], "versions"), 0, "", "VERSION\tSAVED\tACTION\tAUTHOR\tDESCRIPTION", func(s skills.Version) []string {
		return []string{number(s.Version), timestamp(s.CreatedAt), s.Action, s.Author, brief(s.Description, 60)}
	})
}

func (v *invocation) restoreSkill(ctx context.Context, args []string) error {
	body := map[string]int64{}
	if len(args) == 3 {
		version, err := strconv.ParseInt(args[2], 10, 64)
		if err != nil || version < 1 {
			return usagef("the version is a number from `bulkhead skill history`")
		}
		body["version"] = version
	}
	var restored skillView
	if err := v.api.call(ctx, http.MethodPost, skillPath(args[0], args[1], "restore"), body, &restored); err != nil {
		return err
	}
	if restored.Outcome == "unchanged" {
		v.line("%s: unchanged, as version %d is in use and the same", restored.Name, restored.Version)
	} else {
		v.line("%s: restored as version %d", restored.Name, restored.Version)
	}
	v.result(restored.Skill)
	return nil
}

func (v *invocation) archiveSkill(ctx context.Context, args []string) error {
	return v.remove(ctx, skillPath(args[0], args[1]), args[1], "archived")
}
