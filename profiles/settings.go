package profiles

import (
	"slices"
	"time"
)

// Settings are a profile's effective settings: its document over its templates over the defaults.
// A published value is shared between goroutines and never changes.
type Settings struct {
	Name          string               `json:"name"`
	Description   string               `json:"description,omitempty"`
	Extends       string               `json:"extends,omitempty"`
	Template      bool                 `json:"template,omitempty"`
	Soul          string               `json:"soul,omitempty"`
	Timezone      string               `json:"timezone"`
	Model         Model                `json:"model"`
	Fallbacks     []Model              `json:"fallbacks,omitempty"`
	Toolsets      []string             `json:"toolsets"`
	MaxSteps      int                  `json:"max_steps"`
	Approvals     string               `json:"approvals"`
	Sandbox       string               `json:"sandbox"`
	Network       Network              `json:"network,omitzero"`
	PassSecrets   []string             `json:"pass_secrets,omitempty"`
	SecretSources map[string]Grant     `json:"secret_sources,omitempty"`
	Budget        Budget               `json:"budget,omitzero"`
	MCPServers    map[string]MCPServer `json:"mcp_servers,omitempty"`
	Installs      []Install            `json:"installs,omitempty"`
	Browser       Browser              `json:"browser,omitzero"`
	Curator       Curator              `json:"curator,omitzero"`
	Limits        Limits               `json:"limits"`
	Channels      Channels             `json:"channels,omitzero"`

	location *time.Location
}

// Location is the loaded Timezone.
func (s *Settings) Location() *time.Location { return s.location }

// Model names a model and the way to it. The provider's preset fills in BaseURL and APIKeySecret.
type Model struct {
	Provider        string   `json:"provider"`
	Name            string   `json:"name,omitempty"`
	BaseURL         string   `json:"base_url,omitempty"`
	APIKeySecret    string   `json:"api_key_secret,omitempty"` // empty: the server takes no key
	ContextWindow   int      `json:"context_window"`
	MaxOutputTokens int      `json:"max_output_tokens,omitempty"` // 0: the provider's own limit
	Timeout         Duration `json:"timeout"`                     // the longest silence from the provider
	Price           Price    `json:"price,omitzero"`
}

// Price is in US dollars for a million tokens.
type Price struct {
	Input       float64 `json:"input,omitempty"`
	Output      float64 `json:"output,omitempty"`
	CachedInput float64 `json:"cached_input,omitempty"`
}

// Network lists the private addresses that tools may reach.
type Network struct {
	AllowPrivate []string `json:"allow_private,omitempty"`
}

// Grant lets a profile read one value from outside its own secrets. Exactly one source is set.
type Grant struct {
	Shared string `json:"shared,omitempty"`
	Env    string `json:"env,omitempty"`
	File   string `json:"file,omitempty"`
	Pass   bool   `json:"pass,omitempty"`
}

// Budget caps a profile's use of models. Zero means no cap.
type Budget struct {
	DailyTokens   int64   `json:"daily_tokens,omitempty"`
	MonthlyTokens int64   `json:"monthly_tokens,omitempty"`
	DailyUSD      float64 `json:"daily_usd,omitempty"`
	MonthlyUSD    float64 `json:"monthly_usd,omitempty"`
}

// MCPServer is reached by URL or started by Command.
type MCPServer struct {
	URL          string            `json:"url,omitempty"`
	BearerSecret string            `json:"bearer_secret,omitempty"`
	Command      string            `json:"command,omitempty"`
	Args         []string          `json:"args,omitempty"`
	Env          map[string]string `json:"env,omitempty"`
	EnvSecrets   map[string]string `json:"env_secrets,omitempty"` // variable to secret name
}

// Install is a program fetched from URL or from a GitHub release.
type Install struct {
	Name        string `json:"name"`
	URL         string `json:"url,omitempty"`
	GitHub      string `json:"github,omitempty"`
	Asset       string `json:"asset,omitempty"`
	SHA256      string `json:"sha256,omitempty"`
	TokenSecret string `json:"token_secret,omitempty"`
}

// Browser chooses where the browser tools run.
type Browser struct {
	Provider     string   `json:"provider,omitempty"`
	IdleTimeout  Duration `json:"idle_timeout,omitempty"`
	CDPURL       string   `json:"cdp_url,omitempty"`
	APIURL       string   `json:"api_url,omitempty"`
	APIKeySecret string   `json:"api_key_secret,omitempty"`
}

// Curator times the upkeep of skills.
type Curator struct {
	Interval     Duration `json:"interval,omitempty"`
	MinIdle      Duration `json:"min_idle,omitempty"`
	StaleAfter   Duration `json:"stale_after,omitempty"`
	ArchiveAfter Duration `json:"archive_after,omitempty"`
	Review       string   `json:"review,omitempty"`
}

// Limits bound what one profile may hold and run.
type Limits struct {
	ParallelTurns    int `json:"parallel_turns"`
	Queued           int `json:"queued"`
	QueuedPerSession int `json:"queued_per_session"`
	Sessions         int `json:"sessions"`
}

// Channels are a profile's bots. Nil means no bot on that platform.
type Channels struct {
	Telegram *Telegram `json:"telegram,omitempty"`
	Discord  *Discord  `json:"discord,omitempty"`
	Slack    *Slack    `json:"slack,omitempty"`
}

// Audience says whom a bot listens to. Ids are the platform's user ids; "*" is everyone.
type Audience struct {
	Owners         []string `json:"owners,omitempty"`
	Members        []string `json:"members,omitempty"`
	Guests         []string `json:"guests,omitempty"`
	RequireMention bool     `json:"require_mention"`
	HomeChat       string   `json:"home_chat,omitempty"` // CHAT or CHAT:THREAD; /sethome overrides it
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
	TokenSecret   string `json:"token_secret"`
	Mode          string `json:"mode"` // poll or webhook
	WebhookSecret string `json:"webhook_secret,omitempty"`
	APIURL        string `json:"api_url"`
	Pace          bool   `json:"pace"`
	Audience
}

// Discord configures a Discord bot.
type Discord struct {
	TokenSecret string `json:"token_secret"`
	APIURL      string `json:"api_url"`
	PublicKey   string `json:"public_key,omitempty"`
	Pace        bool   `json:"pace"`
	Audience
}

// Slack configures a Slack app.
type Slack struct {
	TokenSecret    string `json:"token_secret"`
	SigningSecret  string `json:"signing_secret,omitempty"`
	AppTokenSecret string `json:"app_token_secret,omitempty"`
	APIURL         string `json:"api_url"`
	Pace           bool   `json:"pace"`
	Audience
}
