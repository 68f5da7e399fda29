// Package hermes reads a Hermes Agent home. It writes nothing there, runs nothing from it, and follows no link out of it.
package hermes

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"bulkhead/internal/hermes/adopt"
	"bulkhead/internal/ids"
	"bulkhead/profiles"
)

const rootProfile = "default"

// Home is an open home. Close it.
type Home struct {
	// Source stands for the folder, so that a later import can tell its own profiles from namesakes.
	Source   string
	Profiles []*Profile
	Boards   []*Board
	Notes    []string
	// Unread says which files could not be read so far, and why.
	Unread []string

	files   *os.Root
	renames map[string]string
}

// Open reads all of a home but its skills, jobs, conversations and tasks. Renames has new names by old ones.
func Open(dir string, renames map[string]string) (*Home, error) {
	absolute, err := filepath.Abs(dir)
	if err == nil {
		absolute, err = filepath.EvalSymlinks(absolute)
	}
	h := &Home{Source: ids.Digest(absolute), renames: renames}
	if err == nil {
		h.files, err = os.OpenRoot(absolute)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w; name the folder that holds Hermes's config.yaml, usually ~/.hermes", dir, causeOf(err))
	}
	h.findProfiles(absolute)
	if err := h.checkNames(dir); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	for _, p := range h.Profiles {
		if p.Failure == nil {
			p.Failure = p.read()
		}
	}
	for _, p := range h.Profiles {
		if p.Failure == nil { // each can add to another
			p.readRoutes()
			p.readWebhooks()
		}
	}
	for _, p := range h.Profiles {
		if p.Failure == nil { // its tools depend on the routes to it
			p.readTools()
			p.readMCPServers()
		}
	}
	h.refuseSharedBots()
	for _, p := range h.Profiles {
		if p.Failure == nil {
			p.Failure = p.finish()
		}
	}
	h.findBoards()
	return h, nil
}

// Close releases the folder.
func (h *Home) Close() error { return h.files.Close() }

func (h *Home) isProfile(dir string) bool {
	return slices.ContainsFunc([]string{"config.yaml", ".env", "SOUL.md", "state.db", "memories"}, func(name string) bool { return h.has(path.Join(dir, name)) })
}

func (h *Home) findProfiles(absolute string) {
	add := func(dir, name string) {
		p := &Profile{folder: folder{home: h, dir: dir}, oldName: strings.ToLower(name)}
		if p.Name = h.newName(p.oldName); !profiles.ValidName(p.Name) {
			p.Failure = fmt.Errorf("its folder's name cannot be a profile's; give it one with --as %q", name+"=NAME")
		}
		h.Profiles = append(h.Profiles, p)
	}
	if h.isProfile(".") && filepath.Base(filepath.Dir(absolute)) == "profiles" {
		add(".", filepath.Base(absolute))
	} else if h.isProfile(".") {
		add(".", rootProfile)
	}
	parent := "profiles"
	if len(h.Profiles) == 0 && !h.has(parent) { // a folder of profiles' folders
		parent = "."
	}
	top := folder{home: h, dir: "."}
	for _, entry := range top.list(parent) {
		name, dir := entry.Name(), path.Join(parent, entry.Name())
		switch info, err := h.files.Stat(dir); {
		case name[0] == '.' || h.has(path.Join(parent, ".deleted", name)):
		case err != nil:
			h.Profiles = append(h.Profiles, &Profile{Name: name, Failure: fileError(dir, err)})
		case info.IsDir() && (parent != "." || h.isProfile(dir)):
			add(dir, name)
		}
	}
	h.Notes = top.notes
}

func (h *Home) newName(old string) string { return cmp.Or(h.renames[old], old) }

func (h *Home) checkNames(dir string) error {
	if len(h.Profiles) == 0 {
		return fmt.Errorf("%s has no config.yaml, .env or profiles folder; name Hermes's home, usually ~/.hermes", dir)
	}
	for _, old := range slices.Sorted(maps.Keys(h.renames)) {
		if !slices.ContainsFunc(h.Profiles, func(p *Profile) bool { return p.oldName == old }) {
			return fmt.Errorf("--as names %q, but %s has no such profile", old, dir)
		}
	}
	seen := map[string]bool{}
	for _, p := range h.Profiles {
		if seen[p.Name] && p.Failure == nil {
			p.Failure = fmt.Errorf("%s: another profile of this home has the same name; rename its folder", p.dir)
		}
		seen[p.Name] = true
	}
	return nil
}

// profile finds one that could be read, by its name in Hermes.
func (h *Home) profile(oldName string) *Profile {
	for _, p := range h.Profiles {
		if p.Failure == nil && p.oldName == strings.ToLower(oldName) {
			return p
		}
	}
	return nil
}

// root is nil for a folder of profiles' folders. It may be one that failed.
func (h *Home) root() *Profile {
	if first := h.Profiles[0]; first.dir == "." {
		return first
	}
	return nil
}

func (h *Home) has(name string) bool {
	_, err := h.files.Lstat(name)
	return !errors.Is(err, fs.ErrNotExist) && (err == nil || errors.Is(err, fs.ErrPermission))
}

// refuseSharedBots leaves a token with the first profile that has it.
func (h *Home) refuseSharedBots() {
	holders := map[string]string{}
	for _, p := range h.Profiles {
		for _, platform := range adopt.Platforms() {
			name := adopt.TokenName(platform)
			token := p.Secrets[name]
			if p.Failure != nil || token == "" || p.bots[platform] == nil {
				continue
			}
			if first := holders[token]; first != "" {
				delete(p.Secrets, name)
				p.note("%s is a duplicate: %s has the same bot token, and keeps it. Give this profile its own with `bulkhead secret set %s %[1]s`", name, first, p.Name)
			} else {
				holders[token] = p.Name
			}
		}
	}
}
