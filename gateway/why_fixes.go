package gateway

import (
	"strings"

	"bulkhead/internal/usage"
)

// fixFor takes the code of a refusal or of a failed turn.
func fixFor(code string) string {
	switch code {
	case "owners_only", "not_your_turn":
		return "have an owner send it"
	case codeNotAllowed:
		return "add the sender to the channel's owners, members or guests"
	case codeUnplaced:
		return "give the bot the View Channel permission there, and send it again"
	case codeThreadless:
		return "write the command in the thread, with ! in place of the slash"
	case codeRateLimited:
		return "wait, or raise messages_per_hour under people"
	case "queue_full":
		return "send it again later, or raise limits.queued or limits.queued_per_session"
	case "too_many_sessions":
		return "delete sessions, or raise limits.sessions"
	case usage.Exceeded:
		return "wait for the next period, or raise the budget or daily_tokens under people"
	case "max_steps":
		return "ask for less at once, or raise max_steps"
	}
	if strings.HasPrefix(code, "model_") {
		return "`bulkhead profile check` tries the model, and the server's log has its error; then send the message again"
	}
	return "the chat or the server's log has the details; then send the message again"
}

// fixForPassing goes by the setting that the cause names.
func fixForPassing(cause, path string) string {
	switch {
	case strings.Contains(cause, "require_mention"):
		return "mention the bot or reply to it, or set " + path + ".require_mention to false"
	case strings.Contains(cause, "allow_bots"):
		return "set " + path + ".allow_bots, if the bot should answer other bots"
	case strings.Contains(cause, "allow-list"):
		return "add the sender under owners, members or guests of " + path
	}
	return ""
}

// receptionHint says why a platform may keep a message from a bot that is connected.
func receptionHint(platform string) string {
	switch platform {
	case "telegram":
		return "In a group, privacy mode hides all but commands and replies from the bot, even mentions: " +
			"turn it off with BotFather's /setprivacy and add the bot to the group again, or make it an admin"
	case "discord":
		return "The bot needs the View Channel permission there, and the Message Content intent to read what does not mention it"
	case "slack":
		return "Invite the app to the channel, and subscribe it to app_mention, message.im and message.channels"
	}
	return ""
}
