package hermes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"bulkhead/gateway"
	"bulkhead/internal/hermes/adopt"
)

// Profile is one profile of a home, in Bulkhead's terms.
type Profile struct {
	folder
	Name    string
	Failure error // why it cannot be imported; the rest is then incomplete

	Document string
	Secrets  map[string]string
	Memories []string
	Pairings []gateway.ImportedPairing

	oldName      string
	env          map[string]variable
	settled      map[string]bool // the variables that have become settings
	config       setting
	oldGateway   setting
	settings     []setting // the root of each file
	document     section
	bots         map[string]section
	routedFrom   []string // the platforms of the routes that lead to it
	webhooks     section
	indexed      bool // Conversations has looked for its chats
	zone         *time.Location
	activeSkills []string                        // once Skills has visited them
	chats        map[string]gateway.ImportedChat // by the session that each goes on in
}

// read fails for the files without which the profile would be a different one.
func (p *Profile) read() error {
	p.Secrets, p.settled, p.bots, p.webhooks, p.chats = map[string]string{}, map[string]bool{}, map[string]section{}, section{}, map[string]gateway.ImportedChat{}
	if err := p.readEnv(); err != nil {
		return err
	}
	var err error
	if p.config, err = p.readSettings("config.yaml"); err != nil {
		return err
	}
	soul, err := p.text("SOUL.md")
	if err != nil {
		return err
	}
	about, err := p.readSettings("profile.yaml")
	p.leaveOut(err)
	about.get("description_auto").carry()
	p.config.get("_config_version").carry()
	p.document = section{
		"name": p.Name, "description": about.get("description").text(), "timezone": p.readZone(),
		"soul": strings.TrimSpace(strings.TrimSpace(soul) + "\n\n" + p.config.get("agent.system_prompt").text()),
	}
	p.readModels()
	p.readBots()
	p.readMemories()
	return nil
}

// finish follows what the profiles of a home give each other.
func (p *Profile) finish() error {
	channels := section{}
	for platform, bot := range p.bots {
		channels[platform] = bot
	}
	p.document["channels"], p.document["webhooks"] = channels, p.webhooks
	p.document["soul"] = p.blank("the soul", recordOf(p.document).text("soul"))
	p.noteBlanks("memories", p.Memories...)
	for _, name := range []string{"auth.json", "mcp-tokens"} {
		if p.home.has(p.at(name)) {
			p.note("left out: %s, since using a copy of a sign-in would sign Hermes out; use API keys here", p.at(name))
		}
	}
	for _, name := range []string{"scripts", "plugins", "hooks", "workspace", "home", "plans", "cron/output"} {
		if len(p.list(name)) > 0 {
			p.note("left out: the folder %s", p.at(name))
		}
	}
	err := p.encode()
	for _, name := range slices.Sorted(maps.Keys(p.webhooks)) {
		if recordOf(p.document).child("webhooks")[name] != nil {
			p.note("%s", p.webhookNote(name))
		}
	}
	return err
}

func (p *Profile) readZone() string {
	name := cmp.Or(p.variable("HERMES_TIMEZONE"), p.config.get("timezone").text())
	var err error
	if p.zone, err = time.LoadLocation(name); err != nil {
		p.zone = time.UTC
	}
	return name
}

// readMemories keeps USER.md with the profile's own notes, since in Hermes it is not any one person's either.
func (p *Profile) readMemories() {
	for _, file := range []struct{ name, switchName, prefix string }{
		{"memories/MEMORY.md", "memory.memory_enabled", ""}, {"memories/USER.md", "memory.user_profile_enabled", "About the user: "},
	} {
		text, err := p.text(file.name)
		if p.leaveOut(err); p.config.get(file.switchName).flag() == false && text != "" {
			p.note("left out: %s, since %s is off", p.at(file.name), file.switchName)
			continue
		}
		var entry strings.Builder
		for line := range strings.Lines(text + "\n§") {
			if strings.TrimSpace(line) != "§" {
				entry.WriteString(line)
				continue
			}
			if note := strings.TrimSpace(entry.String()); note != "" {
				p.Memories = append(p.Memories, file.prefix+note)
			}
			entry.Reset()
		}
	}
}

// Bots names the platforms on which the profile has one.
func (p *Profile) Bots() (platforms []string) {
	for _, platform := range adopt.Platforms() {
		if p.bots[platform] != nil {
			platforms = append(platforms, platform)
		}
	}
	return platforms
}

// NotCarried lists the settings that have no effect in Bulkhead, as FILE: PATH.
func (p *Profile) NotCarried() (all []string) {
	for _, root := range p.settings {
		for _, path := range root.leftOver() {
			all = append(all, fmt.Sprintf("%s: %s", root.file.name, path))
		}
	}
	return p.scrubAll(append(all, p.unusedVariables()...))
}
