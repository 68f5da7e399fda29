package profiles

import (
	"slices"
	"time"
)

// Settings are a profile's effective settings: its document over its templates over the defaults.
// A published value is shared between goroutines and never changes.
// The field tags are the document's schema; document_schema.go says what each means.
type Settings struct {
	Name            string               `json:"name" check:"name"`
	Description     string               `json:"description,omitempty" check:"prose"`
	Extends         string               `json:"extends,omitempty" check:"name"`
	Template        bool                 `json:"template,omitempty"`
	Soul            string               `json:"soul,omitempty" check:"prose"`
	Timezone        string               `json:"timezone" default:"UTC" check:"timezone"`
	Model           Model                `json:"model"`
	Fallbacks       []Model              `json:"fallbacks,omitempty"`
	Toolsets        []string             `json:"toolsets" check:"toolset"`
	MaxSteps        int                  `json:"max_steps" default:"90" range:"1,10000"`
	MaxRepeats      int                  `json:"max_repeats" default:"5" range:"1,10000"`
	Approvals       string               `json:"approvals" default:"ask" enum:"ask,never" off:"never"`
	ApprovalTimeout Duration             `json:"approval_timeout" default:"5m"`
	People          People               `json:"people"`
	Terminal        Terminal             `json:"terminal"`
	WebSearch       WebSearch            `json:"web_search,omitzero"`
	Sandbox         string               `json:"sandbox" default:"auto" enum:"auto,bubblewrap,landlock,none"`
	Network         Network              `json:"network,omitzero"`
	PassSecrets     []string             `json:"pass_secrets,omitempty" check:"secret"`
	SecretSources   map[string]Grant     `json:"secret_sources,omitempty" keys:"secret"`
	Budget          Budget               `json:"budget,omitzero"`
	MCPServers      map[string]MCPServer `json:"mcp_servers,omitempty" keys:"label"`
	Installs        []Install            `json:"installs,omitempty"`
	Delegation      Delegation           `json:"delegation"`
	Scanner         *Scanner             `json:"scanner,omitempty"`
	Browser         Browser              `json:"browser,omitzero"`
	Curator         Curator              `json:"curator,omitzero"`
	Limits          Limits               `json:"limits"`
	Retention       Retention            `json:"retention,omitzero"`
	Channels        Channels             `json:"channels,omitzero"`
	Webhooks        map[string]Webhook   `json:"webhooks,omitempty" keys:"label"`
	Transcription   *Transcription       `json:"transcription,omitempty"`

	location  *time.Location
	inactive  []string
	templates []string
}

// Templates names what the profile extends, nearest first.
func (s *Settings) Templates() []string { return slices.Clone(s.templates) }

// Location is the loaded Timezone.
func (s *Settings) Location() *time.Location { return s.location }

// Model names a model and the way to it. The provider's preset fills in BaseURL and APIKeySecret.
type Model struct {
	Provider        string   `json:"provider" check:"provider"`
	Name            string   `json:"name,omitempty"`
	BaseURL         string   `json:"base_url,omitempty" check:"url"`
	APIKeySecret    string   `json:"api_key_secret,omitempty" check:"secret_or_none"` // empty: the server takes no key
	ContextWindow   int      `json:"context_window" default:"128000" range:"100,100000000"`
	MaxOutputTokens int      `json:"max_output_tokens,omitempty" range:"0,100000000"` // 0: the provider's own limit
	Timeout         Duration `json:"timeout" default:"2m"`                            // the longest silence from the provider
	Price           Price    `json:"price,omitzero"`
	API             string   `json:"api,omitempty" enum:"chat,responses"`                                // of OpenAI's two; empty: the provider's usual one
	Reasoning       string   `json:"reasoning,omitempty" enum:"none,minimal,low,medium,high" off:"none"` // empty: the model's own default
	Images          bool     `json:"images" default:"true"`                                              // the model can see them
}

// Price is in US dollars for a million tokens.
type Price struct {
	Input       float64 `json:"input,omitempty"`
	Output      float64 `json:"output,omitempty"`
	CachedInput float64 `json:"cached_input,omitempty"`
}

// Network lists the private addresses that tools may reach.
type Network struct {
	AllowPrivate []string `json:"allow_private,omitempty" check:"address"`
}

// Terminal bounds the commands and other programs that run for a profile.
type Terminal struct {
	Timeout       Duration `json:"timeout" default:"3m"` // of a command that names none
	MaxTimeout    Duration `json:"max_timeout" default:"30m"`
	MaxBackground int      `json:"max_background" default:"16" range:"0,1000"`
	MaxProcesses  int      `json:"max_processes" default:"512" range:"8,1000000"`
	MaxMemoryMB   int      `json:"max_memory_mb" default:"4096" range:"16,100000000"`
	ReadOnlyPaths []string `json:"read_only_paths,omitempty" check:"absolute_path"` // besides the system's
}

// WebSearch names a search service. Without a provider there is no web_search tool.
type WebSearch struct {
	Provider     string `json:"provider,omitempty" enum:"searxng,brave"`
	URL          string `json:"url,omitempty" check:"url"`
	APIKeySecret string `json:"api_key_secret,omitempty" check:"secret"`
}

// Grant lets a profile read one value from outside its own secrets. Exactly one source is set.
type Grant struct {
	Shared string `json:"shared,omitempty" check:"secret"`
	Env    string `json:"env,omitempty" check:"granted_variable"`
	File   string `json:"file,omitempty" check:"absolute_path"`
	Pass   bool   `json:"pass,omitempty"`
}

// Budget caps a profile's use of models. Zero means no cap.
type Budget struct {
	DailyTokens   int64   `json:"daily_tokens,omitempty"`
	MonthlyTokens int64   `json:"monthly_tokens,omitempty"`
	DailyUSD      float64 `json:"daily_usd,omitempty"`
	MonthlyUSD    float64 `json:"monthly_usd,omitempty"`

	// OwnerTopUpPercent is the share of each cap that owners may add to it in its day or month.
	OwnerTopUpPercent int64 `json:"owner_top_up_percent,omitempty"`
}

// Caps reports whether any cap is set.
func (b Budget) Caps() bool { return b.DailyTokens > 0 || b.MonthlyTokens > 0 || b.inDollars() }

func (b Budget) inDollars() bool { return b.DailyUSD > 0 || b.MonthlyUSD > 0 }

// MCPServer is reached by URL or started by Command.
type MCPServer struct {
	URL          string            `json:"url,omitempty" check:"url"`
	BearerSecret string            `json:"bearer_secret,omitempty" check:"secret"`
	Command      string            `json:"command,omitempty"`
	Args         []string          `json:"args,omitempty" check:"verbatim"`
	Env          map[string]string `json:"env,omitempty" keys:"variable" check:"verbatim"`
	EnvSecrets   map[string]string `json:"env_secrets,omitempty" keys:"variable" check:"secret"` // variable to secret name
	Timeout      Duration          `json:"timeout" default:"1m"`                                 // of a call, and of the start
	IdleTimeout  Duration          `json:"idle_timeout" default:"10m"`
}

// Delegation bounds the children of delegate_task.
type Delegation struct {
	MaxDepth    int      `json:"max_depth" default:"2" range:"1,5"`        // 1: children cannot delegate
	MaxChildren int      `json:"max_children" default:"8" range:"1,100"`   // of one call
	MaxRunning  int      `json:"max_running" default:"32" range:"1,10000"` // in the profile
	Timeout     Duration `json:"timeout" default:"30m"`
}

// Install is a program fetched from URL or from a GitHub release.
type Install struct {
	Name        string `json:"name" check:"label"`
	URL         string `json:"url,omitempty" check:"url"`
	GitHub      string `json:"github,omitempty" check:"release"`
	Asset       string `json:"asset,omitempty"`
	SHA256      string `json:"sha256,omitempty" check:"hex32"`
	TokenSecret string `json:"token_secret,omitempty" check:"secret"`
	APIURL      string `json:"api_url,omitempty" check:"url"` // with GitHub; empty for github.com
	Checksums   string `json:"checksums,omitempty"`           // with GitHub, the asset that lists them; empty: found by its name
	File        string `json:"file,omitempty"`                // in an archive; empty: the one called Name
}

// Scanner is a program that sees each terminal command first.
type Scanner struct {
	Preset    string   `json:"preset,omitempty" enum:"tirith"`
	Command   []string `json:"command,omitempty" check:"verbatim"`
	Timeout   Duration `json:"timeout" default:"5s"`
	OnFailure string   `json:"on_failure" default:"ask" enum:"ask,allow,deny"`
}

// Browser chooses where the browser tools run.
type Browser struct {
	Provider     string   `json:"provider,omitempty" default:"local" enum:"local,cdp,browserbase"`
	IdleTimeout  Duration `json:"idle_timeout,omitempty" default:"2m"`
	Timeout      Duration `json:"timeout,omitempty" default:"30s"` // of one action
	MaxSessions  int      `json:"max_sessions,omitempty" default:"4" range:"1,1000"`
	Path         string   `json:"path,omitempty" check:"absolute_path"` // of Chromium; empty: found on PATH
	Direct       bool     `json:"direct,omitempty"`                     // a remote browser connects by itself
	ProjectID    string   `json:"project_id,omitempty"`
	CDPURL       string   `json:"cdp_url,omitempty" check:"socket_url"`
	APIURL       string   `json:"api_url,omitempty" check:"url"`
	APIKeySecret string   `json:"api_key_secret,omitempty" check:"secret"`
}

// Curator times the upkeep of skills.
type Curator struct {
	Interval     Duration `json:"interval,omitempty" default:"7d"`
	MinIdle      Duration `json:"min_idle,omitempty" default:"2h"`
	StaleAfter   Duration `json:"stale_after,omitempty" default:"30d"`
	ArchiveAfter Duration `json:"archive_after,omitempty" default:"90d"`
	Review       string   `json:"review,omitempty" default:"propose" enum:"none,propose,apply" off:"none"`
	Learn        bool     `json:"learn" default:"true"`
	LearnAfter   int      `json:"learn_after,omitempty" default:"10" range:"1,10000"` // steps with tools, in one turn
}

// Retention says how long a profile's records are kept. What is zero is kept for ever, but for bookkeeping.
type Retention struct {
	Transcripts Duration `json:"transcripts,omitempty"`
	Runs        Duration `json:"runs,omitempty"` // the transcripts of finished runs; zero: as Transcripts
	Events      Duration `json:"events,omitempty"`
}

// Limits bound what one profile may hold and run.
type Limits struct {
	ParallelTurns    int   `json:"parallel_turns" default:"64" range:"1,100000"`
	Queued           int   `json:"queued" default:"10000" range:"1,100000000"`
	QueuedPerSession int   `json:"queued_per_session" default:"500" range:"1,100000000"`
	Sessions         int   `json:"sessions" default:"100000" range:"1,100000000"`
	ParallelTasks    int   `json:"parallel_tasks" default:"8" range:"1,100000"` // over all boards
	Jobs             int   `json:"jobs" default:"1000" range:"0,1000000"`
	JobsPerPerson    int   `json:"jobs_per_person" default:"20" range:"0,1000000"` // of anyone but owners
	WorkspaceMB      int64 `json:"workspace_mb" default:"1024" range:"1,100000000"`
	AttachmentsMB    int64 `json:"attachments_mb" default:"1024" range:"1,100000000"`
}
