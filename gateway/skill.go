package gateway

import (
	"strings"

	"bulkhead/internal/agent"
	"bulkhead/internal/skills"
)

const (
	skillUsage = "Write `/skill NAME`, and then what you want done."
	noSkill    = "There is no skill of that name that you can use."
)

// skillAskedBy reads "/NAME text" or "/skill NAME text". It goes by the text, since a platform may not take NAME for a command.
func skillAskedBy(m *message) agent.Skill {
	if m.Origin == nil || m.Hook != "" || !strings.HasPrefix(m.Text, "/") {
		return agent.Skill{}
	}
	word, rest := firstWord(m.Text[len("/"):])
	name, _, _ := strings.Cut(strings.ToLower(word), "@")
	if name == "skill" {
		word, _ = firstWord(rest)
		return agent.Skill{Name: strings.ToLower(word), Required: true}
	}
	if !skills.ValidName(name) {
		return agent.Skill{}
	}
	return agent.Skill{Name: name}
}
