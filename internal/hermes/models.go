package hermes

import (
	"cmp"
	"slices"
	"strings"
)

// builtIn is a provider that Hermes knows by name. One with no URL has that name in Bulkhead too.
type builtIn struct{ name, url, keys string }

// builtIns are in the order in which the provider auto looks for a key.
func builtIns() []builtIn {
	return []builtIn{
		{"openrouter", "", "OPENROUTER_API_KEY"},
		{"anthropic", "", "ANTHROPIC_API_KEY ANTHROPIC_TOKEN"},
		{"openai", "", "OPENAI_API_KEY"},
		{"gemini", "", "GEMINI_API_KEY GOOGLE_API_KEY"},
		{"deepseek", "", "DEEPSEEK_API_KEY"},
		{"xai", "https://api.x.ai/v1", "XAI_API_KEY"},
		{"zai", "https://api.z.ai/api/paas/v4", "GLM_API_KEY"},
		{"kimi-coding", "https://api.moonshot.ai/v1", "KIMI_API_KEY"},
		{"minimax", "https://api.minimax.io/v1", "MINIMAX_API_KEY"},
		{"alibaba", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY"},
		{"huggingface", "https://router.huggingface.co/v1", "HF_TOKEN"},
		{"nvidia", "https://integrate.api.nvidia.com/v1", "NVIDIA_API_KEY"},
		{"deepinfra", "https://api.deepinfra.com/v1/openai", "DEEPINFRA_API_KEY"},
		{"ollama-cloud", "https://ollama.com/v1", "OLLAMA_API_KEY"},
		{"ai-gateway", "https://ai-gateway.vercel.sh/v1", "AI_GATEWAY_API_KEY"},
		{"nous-api", "https://inference-api.nousresearch.com/v1", "NOUS_API_KEY"},
		{"lmstudio", "http://127.0.0.1:1234/v1", "LM_API_KEY"},
	}
}

const stockURL = "https://openrouter.ai/api/v1" // the stock file has it, whatever the provider

// keyOf returns the first of a provider's keys that the profile has.
func (p *Profile) keyOf(provider builtIn) string {
	for name := range strings.FieldsSeq(provider.keys) {
		if p.Secrets[name] != "" {
			return name
		}
	}
	return ""
}

// endpoint is an entry of providers or custom_providers.
type endpoint struct {
	name string
	setting
}

func urlOf(s setting) setting { return s.get("base_url", "url", "api", "baseUrl") }

func (p *Profile) endpoints() (all []endpoint) {
	named := p.config.get("providers")
	for _, name := range named.keys() {
		all = append(all, endpoint{name, named.key(name)})
	}
	for _, entry := range p.config.get("custom_providers").items() {
		all = append(all, endpoint{entry.get("name").peek(), entry})
	}
	return slices.DeleteFunc(all, func(e endpoint) bool { return e.get("enabled").flag() == false })
}

func (e endpoint) model() setting { return e.get("model", "default_model", "defaultModel") }

// keyIn moves an inline key to a secret, or names the variable that has the key.
func (p *Profile) keyIn(s setting, owner string) string {
	inline := p.secret(s.get("api_key", "apiKey"), owner, "API_KEY")
	variable := s.get("key_env", "api_key_env", "keyEnv", "apiKeyEnv").text()
	if p.keepVariable(variable) {
		return variable
	}
	if command := s.get("key_cmd", "keyCmd"); command.isSet() && inline == "" {
		variable = cmp.Or(variable, strings.ToUpper(strings.ReplaceAll(label(owner), "-", "_"))+"_API_KEY")
		p.note("%s is not run; store the key with `bulkhead secret set %s %s`", command.where(), p.Name, variable)
	}
	return cmp.Or(inline, variable)
}

func (p *Profile) readModels() {
	for _, e := range p.endpoints() { // also those that no model uses now
		p.secret(e.get("api_key", "apiKey"), e.name, "API_KEY")
	}
	main := p.config.get("model")
	name := cmp.Or(main.text(), main.get("default", "model", "name").text(), p.variable("HERMES_MODEL"), p.variable("LLM_MODEL"))
	model, problem := p.model(main, name)
	if model == nil {
		model = p.missingModel(name, problem)
	} else {
		model["reasoning"] = p.config.get("agent.reasoning_effort").oneOf("none", "minimal", "low", "medium", "high")
		model["max_output_tokens"] = main.get("max_tokens").count()
	}
	var fallbacks []any
	for _, entry := range slices.Concat(p.config.get("fallback_providers").items(), p.config.get("fallback_model").items()) {
		if fallback, problem := p.model(entry, entry.get("model").text()); fallback != nil {
			fallbacks = append(fallbacks, fallback)
		} else if entry.isSet() {
			p.note("left out: %s: %s", entry.where(), problem)
		}
	}
	p.document["model"], p.document["fallbacks"] = model, fallbacks
}

// missingModel waits for a secret that no import sets, so that nothing goes to a provider that nobody chose.
func (p *Profile) missingModel(name, problem string) section {
	p.note("the model was not carried over (%s), so the profile cannot answer yet; set its model, or store an OpenRouter key with `bulkhead secret set %s CHOOSE_A_MODEL`", problem, p.Name)
	return section{"provider": "openrouter", "name": cmp.Or(name, "openrouter/auto"), "api_key_secret": "CHOOSE_A_MODEL"}
}

// endpointOf finds the entry that a model means, by its name, its URL or, if neither is given, the models that it lists.
func (p *Profile) endpointOf(provider, url, name string) endpoint {
	for _, e := range p.endpoints() {
		byName := strings.ReplaceAll(strings.ToLower(e.name), " ", "-") == strings.ReplaceAll(strings.TrimPrefix(provider, "custom:"), " ", "-")
		open := provider == "auto" || provider == "custom"
		byURL := url != "" && strings.TrimRight(urlOf(e.setting).peek(), "/") == url
		if byModel := url == "" && name != "" && (e.model().peek() == name || e.get("models").key(name).node != nil); byName || open && (byURL || byModel) {
			e.get("name").carry()
			return e
		}
	}
	return endpoint{}
}

// model is nil, with the reason, for one that Bulkhead cannot reach.
func (p *Profile) model(s setting, name string) (model section, problem string) {
	provider, url := strings.ToLower(cmp.Or(s.get("provider").text(), "auto")), strings.TrimRight(urlOf(s).text(), "/")
	if url == stockURL {
		url = ""
	}
	e := p.endpointOf(provider, url, name)
	url, name = cmp.Or(url, urlOf(e.setting).text()), cmp.Or(name, e.model().peek())
	urlOf(e.setting).carry()
	if e.model().peek() == name {
		e.model().carry()
	}
	key := cmp.Or(p.keyIn(s, "MODEL"), p.keyIn(e.setting, e.name))
	if url == "" && (provider == "custom" || provider == "openai" || provider == "auto" && p.Secrets["OPENROUTER_API_KEY"] == "") {
		url = p.variable("OPENAI_BASE_URL")
	} else if provider == "lmstudio" || provider == "azure-foundry" {
		url = cmp.Or(url, p.variable(map[string]string{"lmstudio": "LM_BASE_URL", "azure-foundry": "AZURE_FOUNDRY_BASE_URL"}[provider]))
	}
	model = section{"provider": "openai-compatible", "name": name}
	at := slices.IndexFunc(builtIns(), func(b builtIn) bool { return b.name == provider || provider == "auto" && url == "" && p.keyOf(b) != "" })
	switch {
	case name == "":
		return nil, "config.yaml names none"
	case at >= 0:
		known := builtIns()[at]
		if url, key = cmp.Or(url, known.url), cmp.Or(key, p.keyOf(known)); key == "" && provider != "lmstudio" {
			key = strings.Fields(known.keys)[0]
		}
		if known.url == "" {
			model["provider"] = known.name
		}
	case provider == "ollama" && url == "":
		model["provider"] = provider
	case url == "" && provider == "auto":
		return nil, ".env has no provider's key"
	case url == "" || slices.Contains([]string{"nous", "openai-codex", "copilot", "bedrock"}, provider) || strings.HasSuffix(provider, "-oauth"):
		return nil, "Bulkhead cannot sign in to the provider " + provider
	case provider == "azure-foundry":
		key = cmp.Or(key, "AZURE_FOUNDRY_API_KEY")
	case e.node == nil:
		key = cmp.Or(key, p.keyOf(builtIn{keys: "OPENAI_API_KEY"}))
	}
	if p.holdsSecret(url) || p.scrub(name) != name {
		return nil, "its name or URL seems to hold a secret"
	}
	switch cmp.Or(s.get("api_mode").text(), e.get("api_mode", "transport", "apiMode").text()) {
	case "anthropic_messages", "anthropic", "messages":
		model["provider"] = "anthropic"
	case "codex_responses", "responses":
		model["api"] = "responses"
	case "bedrock_converse", "bedrock":
		return nil, "Bulkhead does not speak Bedrock's protocol"
	}
	if url = strings.TrimRight(url, "/"); model["provider"] == "anthropic" && url != "" && !strings.HasSuffix(url, "/v1") {
		url += "/v1"
	}
	model["base_url"], model["api_key_secret"] = url, key
	model["context_window"] = cmp.Or(s.get("context_length").count(), e.get("models").key(name).get("context_length").count(), e.get("context_length", "contextLength").count())
	return model, ""
}
