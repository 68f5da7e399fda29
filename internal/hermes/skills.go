package hermes

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/skills"
)

// Skills visits each skill that can be imported, and notes the others.
func (p *Profile) Skills(visit func(skill skills.ImportedSkill, size int) error) error {
	usage := recordOf(p.json("skills/.usage.json"))
	disabled := p.config.get("skills.disabled").list()
	seen := map[string]bool{}
	for _, dir := range []string{"skills", "skills/.archive"} {
		if _, err := p.home.files.Stat(p.at(dir)); errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			p.leaveOut(fileError(p.at(dir), err))
			return nil
		}
		tree, err := skills.Scan(filepath.Join(p.home.files.Name(), p.at(dir)))
		if err != nil {
			p.leaveOut(err)
			continue
		}
		defer tree.Close()
		for _, warning := range tree.Warnings {
			p.note("%s/%s", p.at(dir), warning)
		}
		for _, at := range tree.Skills {
			name, files, warnings, err := tree.Read(at)
			if err == nil {
				err = files.Check(name)
			}
			if err == nil && seen[name] {
				err = errors.New("another skill has the same name")
			}
			if err != nil {
				p.leaveOut(fmt.Errorf("%s: %w", p.at(dir+"/"+at), err))
				continue
			}
			for _, warning := range warnings {
				p.note("%s: %s", p.at(dir+"/"+at), warning)
			}
			seen[name] = true
			skill, size := skillOf(name, files, usage.child(name))
			if strings.HasSuffix(dir, ".archive") || slices.Contains(disabled, name) {
				skill.State = skills.Archived
			} else {
				p.activeSkills = append(p.activeSkills, name)
			}
			if err := visit(skill, size); err != nil {
				return err
			}
		}
	}
	return nil
}

func skillOf(name string, files skills.Files, usage record) (skill skills.ImportedSkill, size int) {
	skill = skills.ImportedSkill{
		Name: name, Bundle: files.Bundle(), Origin: skills.User, State: skills.Active, Pinned: isOn(usage.text("pinned")), Uses: max(usage.number("use_count"), 0),
		LastUsedAt: usage.time("last_used_at", time.UTC), CreatedAt: usage.time("created_at", time.UTC), UpdatedAt: usage.time("last_patched_at", time.UTC),
	}
	if viewed := usage.time("last_viewed_at", time.UTC); viewed.After(skill.LastUsedAt) {
		skill.LastUsedAt = viewed
	}
	if usage.text("created_by") == "agent" || isOn(usage.text("agent_created")) {
		skill.Origin = skills.Agent
	}
	if usage.text("state") == skills.Stale {
		skill.State = skills.Stale
	}
	for _, file := range files {
		size += len(file.Data)
	}
	return skill, size
}
