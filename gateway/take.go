package gateway

import (
	"cmp"
	"strings"

	"bulkhead/internal/audit"
	"bulkhead/internal/fault"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// batch takes the messages of one poll or webhook call.
type batch struct {
	*intake
	channel  *chatChannel
	notReady error
	audited  []audit.Entry
}

func (b *batch) take(tx *store.Tx, a arrival) error {
	m := &message{session: a.session.ID, externalID: a.origin.Bot + ":" + a.ID, person: a.person.ID, body: body{
		Text: a.Text, Role: a.person.Role, Chat: a.person.Chat, InGroup: a.InGroup, Origin: &a.origin,
	}}
	if a.shared {
		m.Speaker = cmp.Or(b.speakerName(a.UserName), a.User)
	}
	m.Commanded, m.Steerable = a.Command != "", b.busy() == busySteer
	command, arguments := findCommand(a.Command), argumentsOf(a.Text)
	if command == nil || a.Command == "skill" {
		if err := b.addQuote(tx, a, m); err != nil {
			return err
		}
	}
	if amended, err := b.amend(tx, a, m); amended || err != nil {
		return err
	}
	blank, tooLarge := strings.TrimSpace(a.Text) == "" && len(a.Files) == 0, checkAttachments(a.Files)
	added, err := b.addedCommand(tx, a)
	if err != nil {
		return err
	}
	switch {
	case added != "":
		m.Text = "/" + added
		b.setAside(&a, m)
	case a.missesItsThread():
		return b.refuse(tx, a, m, needsThread(a.Command))
	case a.Threadless && a.Command == "stop":
		return b.answerAtOnce(tx, a, m, func() (string, error) { return b.stopInChat(tx, a) })
	case command != nil && command.ownersOnly(a.shared, arguments) && a.person.Role != profiles.Owner:
		return b.refuse(tx, a, m, fault.New(fault.Forbidden, "owners_only", "only an owner can use /%s here", a.Command))
	case command != nil && command.inTurn != nil && (command.run == nil || arguments != ""):
		if err := b.asOrder(tx, &a, m, command); fault.As(err) != nil {
			return b.refuse(tx, a, m, err)
		} else if err != nil {
			return err
		}
	case command != nil && command.run != nil:
		return b.answerAtOnce(tx, a, m, func() (string, error) { return command.run(b, tx, a) })
	case a.Command == "new":
		m.QueuedCommand = true
	case a.Command == "skill" && arguments == "":
		return b.answerAtOnce(tx, a, m, func() (string, error) { return skillUsage, nil })
	case tooLarge != nil:
		return b.refuse(tx, a, m, tooLarge)
	case len(a.Files) > 0:
		m.Attachments = a.Files
	case blank && a.Unsupported != "":
		return b.answerAtOnce(tx, a, m, func() (string, error) {
			return "I can read text and files, but not this " + a.Unsupported + ".", nil
		})
	case blank && a.Quote.Text == "":
		return b.answerAtOnce(tx, a, m, func() (string, error) { return "What can I do for you?", nil })
	case a.Unsupported != "":
		m.Text = withRemark(m.Text, "This came with a "+a.Unsupported+", which you cannot open.")
	}
	return b.queueUp(tx, a, m)
}

// setAside moves a command to a session of its own, so that it does not wait for the chat's turn.
func (b *batch) setAside(a *arrival, m *message) {
	m.CommandFor = a.session.ID
	a.session = sessions.NewRef(b.scope.ID(), a.session.Realm, a.session.Name+":commands")
	m.session = a.session.ID
}

func (b *batch) asOrder(tx *store.Tx, a *arrival, m *message, command *command) error {
	if command.costly {
		if err := b.withinRate(tx, m); err != nil {
			return err
		}
	}
	if m.QueuedCommand, m.Order = true, command.name; command.aside {
		b.setAside(a, m)
	}
	return nil
}

// queueUp stores a message that needs a turn, and lets it act on the one that is running.
func (b *batch) queueUp(tx *store.Tx, a arrival, m *message) error {
	running, err := b.turnToJoin(tx, m)
	if err != nil {
		return err
	}
	if running != nil && m.Steerable {
		m.Steers = running.id
	}
	stored, err := b.enqueue(tx, a.session, m)
	if stored && err == nil && running != nil && !m.Steerable {
		return b.interrupt(tx, running, m)
	}
	if refusal := fault.As(err); refusal != nil {
		return b.refuse(tx, a, m, refusal)
	}
	if err != nil || !stored || b.notReady == nil {
		return err
	}
	text := "I cannot answer yet, because my set-up is not finished. Your message is saved, and I will answer it as soon as I can."
	if a.person.Role == profiles.Owner && !a.InGroup {
		text += "\n\nThe " + b.notReady.Error() + "."
	}
	return b.say(tx, a, text)
}

// withRemark adds what the model should know of a message.
func withRemark(text, remark string) string { return strings.TrimSpace(text + "\n\n(" + remark + ")") }

// answerAtOnce handles a message that needs no turn, once however often it is delivered.
func (b *batch) answerAtOnce(tx *store.Tx, a arrival, m *message, answer func() (string, error)) error {
	if fresh, err := insertMessage(tx, m, false); err != nil || !fresh {
		return err
	}
	text, err := answer()
	if err := b.noteAtOnce(tx, a, err); err != nil {
		return err
	}
	if refusal := fault.As(err); refusal != nil {
		b.audited = append(b.audited, audit.Entry{Actor: a.person.ID, Action: "message.send", Target: a.From.Chat, Code: refusal.Code})
		text = "I did not take that: " + refusal.Message + "."
	} else if err != nil {
		return err
	}
	return b.say(tx, a, text)
}

func (b *batch) refuse(tx *store.Tx, a arrival, m *message, refusal error) error {
	return b.answerAtOnce(tx, a, m, func() (string, error) { return "", refusal })
}

// maxBacklog is how far behind a chat's deliveries may be before the gateway adds no remarks of its own.
const maxBacklog = 100

func (b *batch) say(tx *store.Tx, a arrival, text string) error {
	if b.channel.backlog(a.From.Chat) >= maxBacklog {
		return nil
	}
	return b.channel.compose(a.origin, b.channel.spell(text)).enqueue(tx)
}
