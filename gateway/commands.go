package gateway

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"bulkhead/internal/audit"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// command is a chat command. Any other text that starts with a slash names a skill, or goes to the model.
type command struct {
	name, help, arguments string
	ownersOnly            func(shared bool, arguments string) bool
	// run answers at once, inside the commit that stores the command.
	run func(b *batch, tx *store.Tx, a arrival) (string, error)
	// inTurn answers after the messages before it. A command that has both waits only if it has arguments.
	inTurn func(o order, ctx context.Context) (sessions.Event, error)
	aside  bool // it leaves the conversation alone, so it takes its turn in a session of its own
	costly bool // it calls the model, so it counts as one of a person's messages
}

func commands() []command {
	never, always := func(bool, string) bool { return false }, func(bool, string) bool { return true }
	ifShared := func(shared bool, _ string) bool { return shared }
	toChange := func(_ bool, arguments string) bool { return arguments != "" }
	return []command{
		{name: "new", help: "start a new conversation", ownersOnly: ifShared},
		{name: "stop", help: "stop the answer in progress", ownersOnly: never, run: (*batch).stopCommand},
		{name: "retry", help: "answer the last message again", ownersOnly: never, inTurn: order.retry, costly: true},
		{name: "undo", help: "take back the last message and its answer, but not what tools did", ownersOnly: never, inTurn: order.undo},
		{name: "compress", help: "replace this conversation with a summary", ownersOnly: ifShared, inTurn: order.compress, costly: true},
		{name: "model", help: "show this conversation's model; an owner can choose another", arguments: "a model's number or name", ownersOnly: toChange, run: (*batch).modelCommand, inTurn: order.chooseModel},
		{name: "skill", help: "use a skill by its name", arguments: "the skill's name, and what you want done", ownersOnly: never},
		// These two refuse others themselves, so that the audit log shows an attempt to decide.
		{name: "approve", help: "let a waiting command run: add session or always to be asked no more", arguments: "once, session or always, and the request's id", ownersOnly: never, run: (*batch).approveCommand},
		{name: "deny", help: "refuse a waiting command", arguments: "the request's id", ownersOnly: never, run: (*batch).denyCommand},
		{name: "status", help: "show what I am doing", ownersOnly: never, run: (*batch).statusCommand},
		{name: "usage", help: "show the tokens used today and this month", ownersOnly: never, inTurn: order.usage, aside: true},
		{name: "topup", help: "add to a budget or an allowance until it resets", arguments: "an amount such as 20k or 2usd, then a person's id or month", ownersOnly: always, inTurn: order.topUp, aside: true},
		{name: "whoami", help: "show your id, role and tools", ownersOnly: never, run: (*batch).whoamiCommand},
		{name: "sethome", help: "send my notices to this chat", ownersOnly: always, run: (*batch).setHomeCommand},
		{name: "pair", help: "let a stranger in by their code, or list who is paired", arguments: "CODE [guest|member|owner], deny CODE, or revoke ID", ownersOnly: always, run: (*batch).pairCommand},
		{name: "help", help: "show this list", ownersOnly: never, run: (*batch).helpCommand},
	}
}

func firstWord(text string) (word, rest string) {
	if at := strings.IndexFunc(text, unicode.IsSpace); at >= 0 {
		return text[:at], strings.TrimSpace(text[at:])
	}
	return text, ""
}

// argumentsOf returns what follows a command's name.
func argumentsOf(text string) string {
	_, arguments := firstWord(strings.TrimSpace(text))
	return arguments
}

func findCommand(name string) *command {
	if name == "" {
		return nil
	}
	if name == "start" { // what Telegram sends when someone opens a bot
		name = "help"
	}
	for _, c := range commands() {
		if c.name == name {
			return &c
		}
	}
	return nil
}

func (b *batch) helpCommand(_ *store.Tx, a arrival) (string, error) {
	lines := []string{"Write to me and I will answer. Commands:", ""}
	for _, c := range commands() {
		if c.name == "skill" && !slices.Contains(b.toolsetsOf(a.person), "skills") {
			continue
		}
		if a.person.Role == profiles.Owner || !c.ownersOnly(a.shared, "") && c.name != "approve" && c.name != "deny" {
			lines = append(lines, "- /"+c.name+": "+c.help)
		}
	}
	for _, c := range b.options.Commands() {
		lines = append(lines, "- /"+c.Name+": "+c.Help)
	}
	return strings.Join(lines, "\n"), nil
}

func (b *batch) toolsetsOf(person profiles.Person) []string {
	if settings := b.scope.Info().Settings; settings != nil {
		return settings.AccessOf(person).Toolsets
	}
	return nil
}

func (b *batch) whoamiCommand(_ *store.Tx, a arrival) (string, error) {
	toolsets := "none"
	if all := b.toolsetsOf(a.person); len(all) > 0 {
		toolsets = codeSpan(strings.Join(all, ", "))
	}
	return fmt.Sprintf("- You: `%s`\n- Role: %s\n- Profile: `%s`\n- Chat: `%s`\n- Tools: %s", a.person.ID, a.person.Role, b.scope.Name(), a.person.Chat, toolsets), nil
}

func (b *batch) stopCommand(tx *store.Tx, a arrival) (string, error) {
	stopped, err := b.stop(tx, a.session.ID, a.person)
	if !stopped && !a.stoppedBots {
		return "There is nothing to stop.", err
	}
	return "Stopped.", err
}

func (b *batch) statusCommand(tx *store.Tx, a arrival) (string, error) {
	state := "idle"
	depth, unanswered, err := b.queueDepths(tx, a.session.ID)
	if err != nil {
		return "", err
	}
	switch {
	case b.notReady != nil:
		state = fmt.Sprintf("waiting for my set-up to be finished, with %d saved", depth)
	case a.Threadless && depth == 0:
		state = "each thread has its own, so write `/status` there"
	case b.scheduler.isAside(b.queue, a.session.ID):
		state = fmt.Sprintf("waiting for an owner's approval, with %d more waiting", depth-1)
	case depth > 0:
		state = fmt.Sprintf("answering, with %d more waiting", depth-1)
	}
	text := fmt.Sprintf("- Profile: `%s`\n- You: %s (id %s)\n- This conversation: %s", b.scope.Name(), a.person.Role, a.User, state)
	if settings := b.scope.Info().Settings; settings != nil && a.person.Role == profiles.Owner {
		models, chosen, err := modelsOf(tx, settings, a.session.ID)
		if err != nil {
			return "", err
		}
		load := fmt.Sprintf("%d unanswered", unanswered)
		if _, running := b.scheduler.load(b.queue); b.held() {
			load = fmt.Sprintf("%d running, %d waiting", running, max(0, unanswered-running))
		}
		text += fmt.Sprintf("\n- Model: `%s`\n- All conversations: %s", modelLabel(models[chosen]), load)
	}
	return text, nil
}

func (b *batch) setHomeCommand(tx *store.Tx, a arrival) (string, error) {
	b.audited = append(b.audited, audit.Entry{Actor: a.person.ID, Action: "home.set", Target: a.person.Chat})
	return "This is now my home chat. Notices will come here.", setHome(tx, a.origin)
}
