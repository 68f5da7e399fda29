package slack

import "slices"

// Spell avoids the slash, which Slack takes for its own outside threads and refuses inside them.
func (platform) Spell(command string) string {
	if slices.Contains(bangCommands(), command) {
		return "!" + command
	}
	return umbrella + " " + command
}

// FlatThreads is true of Slack, whose replies name only a thread's first message.
func (platform) FlatThreads() {}
