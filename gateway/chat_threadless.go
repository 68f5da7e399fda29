package gateway

import (
	"slices"

	"bulkhead/internal/fault"
	"bulkhead/internal/store"
)

const codeThreadless = "needs_thread"

// missesItsThread reports whether a command is about one conversation, and came from outside them all.
func (a arrival) missesItsThread() bool {
	return a.Threadless && slices.Contains([]string{"new", "retry", "undo", "compress", "model"}, a.Command)
}

func needsThread(command string) error {
	return fault.New(fault.Invalid, codeThreadless, "each thread here is a conversation of its own, so write `/%s` in the thread that you mean", command)
}

// stopInChat ends the sender's running turns in all of a chat's threads, whichever profiles answer them.
func (b *batch) stopInChat(tx *store.Tx, a arrival) (string, error) {
	config, configured := configOf(b.channel.platform, b.channel.scope.Info().Settings)
	if !configured {
		return "", errBotSetAside
	}
	stopped := a.stoppedBots
	for _, t := range b.channel.served(config.Audience) {
		tx := tx.In(t.ctx)
		waiting, err := store.Column[string](tx, `SELECT DISTINCT session_id FROM inbox WHERE profile_id = $1 AND state = 'open' AND person = $2`, a.person.ID)
		if err != nil {
			return "", err
		}
		for _, session := range waiting {
			m, err := nextMessage(tx, session)
			if err == nil && m != nil && m.person == a.person.ID && m.Origin != nil && m.Origin.Chat == a.From.Chat && t.channelOf(m.Origin) == b.channel {
				stopped = true
				_, err = t.stop(tx, session, a.person)
			}
			if err != nil {
				return "", err
			}
		}
	}
	if !stopped {
		return "I am answering nothing of yours in this channel. An owner can stop someone else's answer with `/stop` in its thread.", nil
	}
	return "Stopped.", nil
}
