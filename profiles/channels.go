package profiles

import (
	"slices"
	"strings"
)

// Channels are a profile's bots. Nil means no bot on that platform.
type Channels struct {
	Telegram *Telegram `json:"telegram,omitempty"`
	Discord  *Discord  `json:"discord,omitempty"`
	Slack    *Slack    `json:"slack,omitempty"`
}

// HeldToken is the token_secret of an imported bot that has not been started. Nothing reaches its platform.
const HeldToken = "PAUSED_UNTIL_IMPORT_START"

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

// Route sends the messages that match all that it names to a profile.
type Route struct {
	Guild   string `json:"guild,omitempty"`
	Chat    string `json:"chat,omitempty" check:"chat"`
	Thread  string `json:"thread,omitempty"`
	User    string `json:"user,omitempty" check:"user"`
	Profile string `json:"profile" check:"name"`
	Role    Role   `json:"role,omitempty" enum:"owner,member,guest"` // the highest that anyone has through it
}

// RouteOf returns the most specific route that matches, or nil. A user outweighs a thread, a thread a chat, and a chat a guild.
func (a *Audience) RouteOf(guild, chat, thread, user string) *Route {
	var best *Route
	for i := range a.Routes {
		r := &a.Routes[i]
		if fits(r.Guild, guild) && fits(r.Chat, chat) && fits(r.Thread, thread) && fits(r.User, user) && (best == nil || r.Outweighs(best)) {
			best = r
		}
	}
	return best
}

func fits(named, actual string) bool { return named == "" || named == actual }

// Outweighs reports whether r is the more specific.
func (r *Route) Outweighs(other *Route) bool { return r.weight() > other.weight() }

func (r *Route) weight() (weight int) {
	for i, named := range [...]string{r.Guild, r.Chat, r.Thread, r.User} {
		if named != "" {
			weight |= 1 << i
		}
	}
	return weight
}

func checkChannels(s *Settings, report func(path, message string)) {
	if bot := s.Channels.Telegram; bot != nil {
		checkRoutes("telegram", bot.Routes, report)
	}
	if bot := s.Channels.Discord; bot != nil {
		checkRoutes("discord", bot.Routes, report)
		if strings.HasPrefix(bot.HomeChat, "-") {
			report("channels.discord.home_chat", wantDiscordChannel)
		}
	}
	if bot := s.Channels.Slack; bot != nil {
		checkRoutes("slack", bot.Routes, report)
	}
}

const wantDiscordChannel = "want a channel's id, which on Discord is never negative"

func checkRoutes(platform string, routes []Route, report func(path, message string)) {
	seen := map[Route]int{}
	for i, r := range routes {
		path := itemPath("channels."+platform+".routes", i)
		if key, message := r.problem(platform); message != "" {
			report(path+"."+key, message)
		}
		r.Profile, r.Role = "", ""
		if first, repeated := seen[r]; repeated {
			report(path, "matches the same messages as "+itemPath("routes", first)+"; remove one")
		} else {
			seen[r] = i
		}
	}
}

func (r *Route) problem(platform string) (key, message string) {
	onSlack := platform == "slack"
	switch {
	case r.Profile == "":
		return "profile", "is required: the profile that answers these messages"
	case r.User == "*":
		return "user", "want one user's id; for everyone, leave it out"
	case strings.Contains(r.Chat, ":"):
		return "chat", "want the chat's id alone; put the rest under thread"
	case platform == "discord" && strings.HasPrefix(r.Chat, "-"):
		return "chat", wantDiscordChannel
	case r.Guild != "" && platform == "telegram":
		return "guild", "Telegram has no guilds; name the group under chat"
	case r.Guild != "" && onSlack && !slackUser.MatchString(r.Guild):
		return "guild", "want a workspace's id, such as T0123ABCD"
	case r.Guild != "" && !onSlack && !userPattern.MatchString(r.Guild):
		return "guild", "want a server's numeric id"
	case r.Thread == "":
	case r.Chat == "" && platform != "discord":
		return "chat", "is required with thread, because threads in different chats can have the same id"
	case onSlack && !slackChat.MatchString(r.Chat+":"+r.Thread):
		return "thread", "want the timestamp of the thread's first message, such as 1700000000.000100"
	case !onSlack && !userPattern.MatchString(r.Thread):
		return "thread", "want a thread's or topic's numeric id"
	}
	return "", ""
}
