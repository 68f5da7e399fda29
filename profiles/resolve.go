package profiles

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
)

const maxAncestors = 8

// resolve gives a document's effective settings. lookup finds the documents that it extends, or returns nil.
func resolve(doc *document, lookup func(name string) *document) (*Settings, Problems) {
	chain, problems := ancestry(doc, lookup)
	if problems != nil {
		return nil, problems
	}
	tree := flatten(chain)
	settings := new(Settings)
	if err := fill(schema(), reflect.ValueOf(settings).Elem(), tree); err != nil {
		return nil, Problems{doc.problem(err.path, "this version cannot read the stored setting; apply the document again")}
	}
	report := func(path, message string) { problems = append(problems, doc.problem(path, message)) }
	if settings.location = locationOf(chain); settings.location == nil {
		report("timezone", "unknown time zone")
	}
	if !settings.Template {
		checkSettings(settings, tree, report)
	}
	if problems != nil {
		slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
		return nil, problems
	}
	for _, template := range chain[1:] {
		settings.templates = append(settings.templates, template.name())
	}
	settings.inactive = inactivePaths(settings, tree)
	return settings, nil
}

// ancestry returns doc and all that it extends, nearest first.
func ancestry(doc *document, lookup func(string) *document) ([]*document, Problems) {
	chain, names := []*document{doc}, []string{doc.name()}
	for name := doc.extends(); name != ""; name = chain[len(chain)-1].extends() {
		var message string
		parent := lookup(name)
		switch {
		case slices.Contains(names, name):
			message = "makes a cycle: " + strings.Join(append(names, name), " -> ")
		case parent == nil && len(chain) == 1:
			message = fmt.Sprintf("there is no profile or template named %q", showKey(name))
		case parent == nil:
			message = fmt.Sprintf("there is no profile or template named %q, which %q extends", showKey(name), names[len(names)-1])
		case len(chain) > maxAncestors:
			message = fmt.Sprintf("the chain is over the limit of %d templates", maxAncestors)
		default:
			chain, names = append(chain, parent), append(names, name)
			continue
		}
		return nil, Problems{doc.problem("extends", message)}
	}
	return chain, nil
}

// flatten lays each document of a chain over the one that it extends. It changes none of them.
func flatten(chain []*document) map[string]any {
	tree := chain[len(chain)-1].tree
	for _, child := range slices.Backward(chain[:len(chain)-1]) {
		inherited := maps.Clone(tree)
		// Identity and access stay with the document that states them.
		for _, key := range [...]string{"name", "description", "template", "secret_sources", "pass_secrets", "channels", "webhooks"} {
			delete(inherited, key)
		}
		// One provider's key must never be sent to another's address.
		if from, to := member(tree["model"], "provider"), member(child.tree["model"], "provider"); from != nil && to != nil && !reflect.DeepEqual(from, to) {
			delete(inherited, "model")
		}
		tree = overlay(inherited, child.tree)
	}
	return tree
}

func overlay(under, over map[string]any) map[string]any {
	merged := maps.Clone(under)
	for key, value := range over {
		below, belowIsMap := under[key].(map[string]any)
		if above, isMap := value.(map[string]any); isMap && belowIsMap {
			value = overlay(below, above)
		}
		merged[key] = value
	}
	return merged
}

// member returns the value of a key, or nil if tree is no map or lacks it.
func member(tree any, key string) any {
	section, _ := tree.(map[string]any)
	return section[key]
}

func locationOf(chain []*document) *time.Location {
	for _, doc := range chain {
		if doc.text("timezone") != "" {
			return doc.location()
		}
	}
	return time.UTC
}

// checkSettings holds the rules that a template may leave to the profiles that extend it.
func checkSettings(s *Settings, tree map[string]any, report func(path, message string)) {
	if tree["model"] == nil {
		report("model", "is required, such as {provider: openai, name: MODEL}; {provider: echo} works offline")
	} else {
		checkModel(&s.Model, "model", report)
	}
	for i := range s.Fallbacks {
		checkModel(&s.Fallbacks[i], itemPath("fallbacks", i), report)
	}
	checkPeople(s, report)
	checkChannels(s, report)
	checkWebhooks(s, report)
	checkTranscription(s, report)
	if s.Terminal.Timeout > s.Terminal.MaxTimeout {
		report("terminal.timeout", "is longer than terminal.max_timeout; raise that too")
	}
	switch search := s.WebSearch; {
	case search.Provider == "" && search != WebSearch{}:
		report("web_search.provider", "is required; want searxng or brave")
	case search.Provider != "" && search.URL == "":
		report("web_search.url", "is required with searxng: the address of your instance")
	}
	if s.Budget.inDollars() && member(tree["model"], "price") == nil {
		report("budget", "a cap in dollars needs model.price")
	}
	for _, name := range slices.Sorted(maps.Keys(s.MCPServers)) {
		switch server, path := s.MCPServers[name], "mcp_servers."+showKey(name); {
		case (server.URL == "") == (server.Command == ""):
			report(path, "want exactly one of url and command")
		case server.URL != "" && len(server.Args)+len(server.Env)+len(server.EnvSecrets) > 0:
			report(path, "args, env and env_secrets go with command, not with url")
		case server.Command != "" && server.BearerSecret != "":
			report(path+".bearer_secret", "goes with url; a command takes env_secrets")
		}
	}
	installed := map[string]bool{}
	for i, install := range s.Installs {
		if installed[install.Name] {
			report(itemPath("installs", i)+".name", "an earlier install has the same name")
		}
		installed[install.Name] = true
	}
	if s.Scanner != nil && (s.Scanner.Preset == "") == (len(s.Scanner.Command) == 0) {
		report("scanner", "want exactly one of preset and command")
	}
	if s.Browser.Provider == "cdp" && s.Browser.CDPURL == "" {
		report("browser.cdp_url", "is required with provider cdp")
	}
	if member(tree["curator"], "stale_after") != nil && s.Curator.ArchiveAfter < s.Curator.StaleAfter {
		report("curator.stale_after", "is longer than archive_after; a skill goes stale before it is archived")
	}
}

func checkModel(m *Model, path string, report func(path, message string)) {
	if m.Provider == "" {
		report(path+".provider", "is required; want one of "+strings.Join(providers(), ", "))
		return
	}
	if m.Name == "" && m.Provider != "echo" {
		report(path+".name", "is required, such as "+cmp.Or(presetOf(m.Provider).ExampleModel, "a name that the server lists"))
	}
	if m.BaseURL == "" && m.Provider != "echo" {
		report(path+".base_url", "is required with this provider, such as http://127.0.0.1:8000/v1")
	}
	if m.API != "" && (m.Provider == "anthropic" || m.Provider == "echo") {
		report(path+".api", "chooses between OpenAI's two protocols, and this provider speaks neither; remove it")
	}
	if m.MaxOutputTokens >= m.ContextWindow {
		report(path+".max_output_tokens", "must be less than context_window")
	}
}
