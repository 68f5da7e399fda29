package profiles

import (
	"cmp"
	"strings"
)

// Preset is what a provider's name stands for. An empty field has no default.
type Preset struct {
	Provider     string
	BaseURL      string
	KeySecret    string
	ExampleModel string // for prompts and messages, never a default
	Title        string
	KeysPage     string // where a person gets a key
}

// Presets lists the model providers.
func Presets() []Preset {
	return []Preset{
		{"openai", "https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-4.1-mini", "OpenAI", "https://platform.openai.com/api-keys"},
		{"anthropic", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", "claude-sonnet-4-6", "Anthropic", "https://console.anthropic.com/settings/keys"},
		{"openrouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "openrouter/auto", "OpenRouter", "https://openrouter.ai/keys"},
		{"gemini", "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY", "gemini-flash-latest", "Gemini", "https://aistudio.google.com/apikey"},
		{"deepseek", "https://api.deepseek.com/v1", "DEEPSEEK_API_KEY", "deepseek-chat", "DeepSeek", "https://platform.deepseek.com/api_keys"},
		{"ollama", "http://127.0.0.1:11434/v1", "", "llama3.2", "Ollama", ""},
		{Provider: "openai-compatible", Title: "Other server"},
		{Provider: "echo", Title: "Echo"},
	}
}

func presetOf(provider string) Preset {
	for _, preset := range Presets() {
		if preset.Provider == provider {
			return preset
		}
	}
	return Preset{}
}

func providers() []string {
	var names []string
	for _, preset := range Presets() {
		names = append(names, preset.Provider)
	}
	return names
}

func defaultToolsets() []string {
	return []string{"terminal", "file", "web", "memory", "session_search", "skills", "delegation", "cronjob", "kanban"}
}

func toolsets() []string { return append(defaultToolsets(), "browser") }

// presetter is a section with defaults that depend on its other keys. It is told which keys were set.
type presetter interface{ preset(set map[string]any) }

func (s *Settings) preset(set map[string]any) {
	if set["toolsets"] == nil {
		s.Toolsets = defaultToolsets()
	}
	fallbacks, _ := set["fallbacks"].([]any)
	for i, fallback := range fallbacks {
		if s.Budget.inDollars() && member(fallback, "price") == nil { // or it would be a way round the cap
			s.Fallbacks[i].Price = s.Model.Price
		}
	}
}

func (m *Model) preset(set map[string]any) {
	preset := presetOf(m.Provider)
	if m.BaseURL == "" {
		m.BaseURL = preset.BaseURL
	}
	m.BaseURL = strings.TrimRight(m.BaseURL, "/")
	if set["api_key_secret"] == nil {
		m.APIKeySecret = preset.KeySecret
	}
}

func (w *WebSearch) preset(map[string]any) {
	if w.Provider == "brave" {
		w.URL, w.APIKeySecret = cmp.Or(w.URL, "https://api.search.brave.com/res/v1"), cmp.Or(w.APIKeySecret, "BRAVE_API_KEY")
	}
	w.URL = strings.TrimRight(w.URL, "/")
}

func (b *Browser) preset(map[string]any) {
	if b.Provider != "browserbase" {
		return
	}
	if b.APIURL == "" {
		b.APIURL = "https://api.browserbase.com"
	}
	if b.APIKeySecret == "" {
		b.APIKeySecret = "BROWSERBASE_API_KEY"
	}
}

func (s *Slack) preset(map[string]any) {
	if s.SigningSecret == "" && s.AppTokenSecret == "" {
		s.SigningSecret = "SLACK_SIGNING_SECRET"
	}
}
