package profiles

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Webhook turns a service's calls into turns.
type Webhook struct {
	Signature string   `json:"signature" enum:"github,gitlab,standard"`
	Secret    string   `json:"secret" check:"secret"`
	Events    []string `json:"events,omitempty"` // empty: all
	Prompt    string   `json:"prompt,omitempty" check:"prose"`
	Deliver   string   `json:"deliver,omitempty"` // PLATFORM[:CHAT[:THREAD]]; empty: the reply is only stored
	Role      string   `json:"role" default:"guest" enum:"guest,member,owner"`
	PerMinute int      `json:"per_minute" default:"30" range:"1,100000"`
}

const (
	maxPromptBytes  = 16 << 10
	maxPromptFields = 50
)

var (
	// What looks like the start of a field must be one, so that a slip is refused and not sent as text.
	fieldStart   = regexp.MustCompile(`\\\{|\{ *[\w.{]`)
	fieldPattern = regexp.MustCompile(`^\{ *([\w-]+(?:\.[\w-]+){0,15}) *\}`)
)

// PromptParts splits Prompt at its fields, such as {issue.title}. A text comes before each field and after the last.
func (w Webhook) PromptParts() (texts, fields []string, err error) {
	if len(w.Prompt) > maxPromptBytes {
		return nil, nil, fmt.Errorf("is over the limit of %d bytes", maxPromptBytes)
	}
	var text strings.Builder
	for rest := w.Prompt; ; {
		at := fieldStart.FindStringIndex(rest)
		if at == nil {
			return append(texts, text.String()+rest), fields, nil
		}
		text.WriteString(rest[:at[0]])
		rest = rest[at[0]:]
		if after, escaped := strings.CutPrefix(rest, `\{`); escaped {
			text.WriteByte('{')
			rest = after
			continue
		}
		match := fieldPattern.FindStringSubmatch(rest)
		switch {
		case match == nil:
			line := 1 + strings.Count(w.Prompt[:len(w.Prompt)-len(rest)], "\n")
			return nil, nil, fmt.Errorf(`has a { in its line %d that begins no field; write a field as {issue.title}, in single braces, or \{ for the brace itself`, line)
		case len(fields) == maxPromptFields:
			return nil, nil, fmt.Errorf("has more than %d fields; use {__raw__} for the whole payload", maxPromptFields)
		}
		texts, fields, rest = append(texts, text.String()), append(fields, match[1]), rest[len(match[0]):]
		text.Reset()
	}
}

func checkWebhooks(s *Settings, report func(path, message string)) {
	for _, route := range slices.Sorted(maps.Keys(s.Webhooks)) {
		hook, path := s.Webhooks[route], "webhooks."+showKey(route)
		if hook.Signature == "" {
			report(path+".signature", "is required: how the sender signs its calls; want github, gitlab or standard")
		}
		if hook.Secret == "" {
			report(path+".secret", "is required: the name of the secret that the sender signs with")
		}
		if _, _, err := hook.PromptParts(); err != nil {
			report(path+".prompt", err.Error())
		}
		if err := checkDeliver(hook.Deliver, s.Channels); err != nil {
			report(path+".deliver", err.Error())
		}
	}
}

func checkDeliver(deliver string, channels Channels) error {
	platform, chat, named := strings.Cut(deliver, ":")
	configured, known := map[string]bool{"telegram": channels.Telegram != nil, "discord": channels.Discord != nil, "slack": channels.Slack != nil}[platform]
	switch {
	case deliver == "":
		return nil
	case !known || named && textRule("chat", chat, "channels."+platform+".") != "":
		return errors.New("want PLATFORM:CHAT or PLATFORM:CHAT:THREAD with the platform's own ids, such as telegram:-100123, or a platform alone for its home chat")
	case !configured:
		return fmt.Errorf("needs a bot to send through; add channels.%s", platform)
	}
	return nil
}
