package hermes

import (
	"cmp"
	"slices"
	"strings"

	"bulkhead/internal/lazy"
)

func (p *Profile) readMCPServers() {
	all, servers := p.config.get("mcp_servers"), section{}
	for _, name := range all.keys() {
		s := all.key(name)
		if !s.isSet() {
			continue
		}
		server, problem := p.mcpServer(name, s)
		if problem = cmp.Or(p.withheld(name), problem); s.get("enabled").flag() == false {
			problem = "it is turned off"
		} else if servers[label(name)] != nil {
			problem = nameTaken
		}
		if problem != "" {
			s.carry()
			p.note("left out: %s: %s", s.where(), problem)
			continue
		}
		if filter := s.get("tools.include", "tools.exclude"); len(filter.items()) > 0 {
			p.note("%s: Bulkhead has no such filter, so owners get all of this server's tools", filter.where())
		}
		servers[label(name)] = server
	}
	p.document["mcp_servers"] = servers
}

func (p *Profile) mcpServer(name string, s setting) (server section, problem string) {
	url, safeURL := p.public(s.get("url"))
	command, safeCommand := p.public(s.get("command"))
	server = section{"url": url, "command": command, "timeout": s.get("timeout").duration("s")}
	var args []string
	safe, previous := safeURL && safeCommand && !holdsToken(url) && !carriesKey("", command), ""
	for _, item := range s.get("args").items() {
		arg, safeArg := p.public(item)
		args, safe, previous = append(args, arg), safe && safeArg && !carriesKey(previous, arg), arg
	}
	env, plain, hidden := s.get("env"), section{}, section{}
	for _, variable := range env.keys() {
		if value, safe := p.public(env.key(variable)); safe && isOrdinary(variable, value) {
			plain[variable] = value
		} else {
			hidden[variable] = p.secret(env.key(variable), "MCP", name, variable)
		}
	}
	server["args"], server["env"], server["env_secrets"] = args, plain, hidden
	header := s.get("headers.Authorization", "headers.authorization")
	if scheme, token, _ := strings.Cut(header.peek(), " "); strings.EqualFold(scheme, "bearer") {
		_, raw, _ := strings.Cut(header.raw(), " ")
		header.carry()
		server["bearer_secret"] = p.secretFor(raw, strings.TrimSpace(token), "MCP", name, "TOKEN")
	}
	switch {
	case !safe:
		return nil, "its URL or arguments seem to hold a secret, which a document may not; add it again with env_secrets or bearer_secret"
	case cmp.Or(s.get("auth").oneOf("oauth"), s.get("transport").oneOf("sse")) != nil:
		return nil, "Bulkhead reaches MCP servers by a command or by streamable HTTP, and without OAuth"
	}
	return server, ""
}

// namesServer reports whether a list of toolsets has an MCP server, which goes by two names.
func namesServer(toolsets []string, server string) bool {
	return slices.Contains(toolsets, "mcp-"+server) || slices.Contains(toolsets, server)
}

// withheld says which setting keeps a server's tools from the model, if any. A list that names no server allows them all.
func (p *Profile) withheld(server string) string {
	disabled := p.config.get("agent.disabled_toolsets").list()
	if namesServer(disabled, server) || slices.Contains(disabled, "all") || slices.Contains(disabled, "*") {
		return "agent.disabled_toolsets turns it off"
	}
	for _, list := range p.platformLists() {
		names := list.list()
		picks := slices.ContainsFunc(p.config.get("mcp_servers").keys(), func(other string) bool { return namesServer(names, other) })
		if slices.Contains(names, "no_mcp") || picks && !namesServer(names, server) {
			return list.path + " does not allow it, and here owners would have it everywhere"
		}
	}
	return ""
}

var (
	// A flag, or a name that is given a value as in JSON, a header or an assignment.
	namedValue = lazy.Regexp(`(?:^|\s)(-[\w.-]+)|([\w.-]+)[\\"'\s]*[:=]`)
	// What follows -p when that is not a password: a port, a version, a path or a package.
	notAPassword = lazy.Regexp(`^(\d{1,5}([.:]\d{1,5})*|[@/~.][\w/.@-]*|[a-z-]*mcp[a-z-]*)$`)
	filePath     = lazy.Regexp(`^(--?[\w-]+=)?[/~.][\w/. @-]*$`)
)

// carriesKey is for one of a command's arguments, and errs on the side of yes.
func carriesKey(previous, arg string) bool {
	for _, match := range namedValue.FindAllStringSubmatch(arg, -1) {
		if name := match[1] + match[2]; credentialName.MatchString(name) && !strings.HasSuffix(name, "max-tokens") {
			return true
		}
	}
	return previous == "-p" && !notAPassword.MatchString(arg) || !filePath.MatchString(arg) && holdsToken(arg)
}
