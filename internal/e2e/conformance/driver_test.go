package conformance

import (
	"testing"
	"time"
)

// person is a number, from which each platform makes an id of its own kind.
type person int

const (
	owner    person = 1
	member   person = 2
	guest    person = 4
	stranger person = 9
	otherBot person = 50
)

// place is a person's direct chat, the one room, or one of its two threads.
type place struct {
	Direct person
	Thread int
}

var (
	room    = place{}
	threadA = place{Thread: 1}
	threadB = place{Thread: 2}
)

func direct(p person) place { return place{Direct: p} }

func (p place) isDirect() bool { return p.Direct != 0 }

type file struct {
	Name, Type, Data string
	Voice            bool
}

// letter is what someone writes. Outside a direct chat it mentions the bot, unless it is an aside.
type letter struct {
	from   person
	in     place
	text   string
	aside  bool
	file   *file
	quotes string // a receipt's id
}

func (l letter) mentions() bool { return !l.in.isDirect() && !l.aside }

// receipt stands for something that the platform has delivered, or will.
type receipt struct {
	id    string
	again func() // has the platform deliver it once more
}

// shown is a message of the bot's as it now stands.
type shown struct {
	ID      string
	In      place
	Text    string
	Code    bool   // it has a code block, and that is closed
	ReplyTo string // a receipt's id, where the platform shows what a message answers
	Buttons int
	File    file

	press func(by person, label string) receipt
}

// write is a kind of call that changes what a chat shows.
type write int

const (
	post write = iota
	edit
)

// mishap is what goes wrong with one call.
type mishap struct {
	limit time.Duration // a 429, in whole seconds
	down  bool          // a proxy's 502
	stall bool          // it is neither carried out nor answered
	hang  bool          // it is carried out and never answered
	drop  bool          // it is carried out, and the connection is cut
}

// driver is one bot on a fake platform, seen as its people see it.
type driver interface {
	// settings go under the platform's key in channels.
	settings() string
	secrets() map[string]string
	// follow tells the platform where the channel's webhook is now.
	follow(hookURL string)
	userID(p person) string
	chatID(in place) string

	write(l letter) receipt
	// command uses the platform's own mechanism for a letter that is "/name arguments".
	command(l letter) receipt
	// awaitTaken waits until the server has dealt with all that the platform has for it.
	awaitTaken()
	messages() []shown
	// owed lists the commands for which the platform still shows that an answer is coming.
	owed() []string

	// failNext deals the mishaps, one each, to the next writes of a kind.
	failNext(kind write, mishaps ...mishap)
	attempts(kind write) []time.Time
	// revoke ends the bot's token, and returns a new one.
	revoke() (token string)
}

// way is a platform with one of its ways in.
type way struct {
	name, platform, tokenSecret string
	start                       func(t *testing.T, botID int) driver

	second       bool // only the way in sets it apart from another
	takesKeys    bool // a repeated send posts nothing new
	showsReplies bool
}

func ways() []way {
	return []way{
		{name: "telegram", platform: "telegram", tokenSecret: "TELEGRAM_BOT_TOKEN", start: startTelegram, showsReplies: true},
		{name: "discord", platform: "discord", tokenSecret: "DISCORD_BOT_TOKEN", start: startDiscord, showsReplies: true, takesKeys: true},
		{name: "slack-socket", platform: "slack", tokenSecret: "SLACK_BOT_TOKEN", start: startSlack(true)},
		{name: "slack-events", platform: "slack", tokenSecret: "SLACK_BOT_TOKEN", start: startSlack(false), second: true},
	}
}

func mapped[From, To any](all []From, convert func(From) To) (converted []To) {
	for _, one := range all {
		converted = append(converted, convert(one))
	}
	return converted
}

// never is what a stalled call waits for.
func never() <-chan struct{} { return make(chan struct{}) }
