package profiles

import "slices"

// Channels are a profile's bots. Nil means no bot on that platform.
type Channels struct {
	Telegram *Telegram `json:"telegram,omitempty"`
	Discord  *Discord  `json:"discord,omitempty"`
	Slack    *Slack    `json:"slack,omitempty"`
}

// Audience says whom a bot listens to. Ids are the platform's user ids; "*" is everyone.
type Audience struct {
	Owners         []string `json:"owners,omitempty" check:"user"`
	Members        []string `json:"members,omitempty" check:"user"`
	Guests         []string `json:"guests,omitempty" check:"user"`
	RequireMention bool     `json:"require_mention" default:"true"`
	HomeChat       string   `json:"home_chat,omitempty" check:"chat"` // CHAT or CHAT:THREAD; /sethome overrides it

	Strangers    string  `json:"strangers" default:"pair" enum:"pair,ignore" off:"ignore"`
	AllowBots    bool    `json:"allow_bots,omitempty"`
	MaxBotHops   int     `json:"max_bot_hops" default:"3" range:"1,100"`
	Routes       []Route `json:"routes,omitempty"`
	Streaming    bool    `json:"streaming" default:"true"`
	ToolProgress bool    `json:"tool_progress,omitempty"`
	Busy         string  `json:"busy" default:"queue" enum:"queue,interrupt,steer"` // what a message does to a running turn
}

// RoleOf returns a user's role, or false for a stranger. A listed id wins over "*".
func (a *Audience) RoleOf(user string) (Role, bool) {
	for _, id := range [...]string{user, "*"} {
		switch {
		case slices.Contains(a.Owners, id):
			return Owner, true
		case slices.Contains(a.Members, id):
			return Member, true
		case slices.Contains(a.Guests, id):
			return Guest, true
		}
	}
	return "", false
}

// Telegram configures a Telegram bot.
type Telegram struct {
	TokenSecret   string `json:"token_secret" default:"TELEGRAM_BOT_TOKEN" check:"secret"`
	Mode          string `json:"mode" default:"poll" enum:"poll,webhook"`
	WebhookSecret string `json:"webhook_secret,omitempty" check:"secret"`
	APIURL        string `json:"api_url" default:"https://api.telegram.org" check:"url"`
	Pace          bool   `json:"pace" default:"true"`
	Audience
}

// Discord configures a Discord bot.
type Discord struct {
	TokenSecret string `json:"token_secret" default:"DISCORD_BOT_TOKEN" check:"secret"`
	APIURL      string `json:"api_url" default:"https://discord.com/api/v10" check:"url"`
	PublicKey   string `json:"public_key,omitempty" check:"hex32"`
	Pace        bool   `json:"pace" default:"true"`
	Audience
}

// Slack configures a Slack app.
type Slack struct {
	TokenSecret    string `json:"token_secret" default:"SLACK_BOT_TOKEN" check:"secret"`
	SigningSecret  string `json:"signing_secret,omitempty" check:"secret"`
	AppTokenSecret string `json:"app_token_secret,omitempty" check:"secret"`
	APIURL         string `json:"api_url" default:"https://slack.com/api/" check:"url"`
	Pace           bool   `json:"pace" default:"true"`
	Audience
}

// Route sends the messages that match all that it names to another profile.
type Route struct {
	Profile string `json:"profile" check:"name"`
}

func checkChannels(*Settings, func(path, message string)) {}
