package slack

import "slices"

// Spell avoids the slash, which Slack takes for its own outside threads and refuses inside them.
func (platform) Spell(command string) string {
	if slices.Contains(bangCommands(), command) {
		return "!" + command
	}
	return umbrella + " " + command
}
