package slack

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf16"
)

// Slack's documented limits.
const (
	maxText    = 4000
	maxSection = 3000
	maxBlocks  = 50
	maxButtons = 25
	maxLabel   = 75
	maxValue   = 2000
)

var mention = regexp.MustCompile(`<[!@]`)

// Button is a button of a message.
type Button struct{ Label, Value, actionID string }

func length(text string) int { return len(utf16.Encode([]rune(text))) }

// fill gives a message the text and blocks of a call. Blocks that the call does not name stay.
func (a *App) fill(m *Sent, p url.Values) *Fault {
	text, buttons := p.Get("text"), m.Buttons
	switch {
	case strings.TrimSpace(text) == "":
		return a.misuse("no_text", "the text is blank")
	case length(text) > maxText:
		return a.misuse("msg_too_long", "the text has %d characters", length(text))
	case mention.MatchString(text) || p.Get("parse") == "full" || p.Has("link_names") && p.Get("link_names") != "false":
		return a.misuse("invalid_arguments", "this could ping someone: %q", p)
	}
	if p.Has("blocks") {
		var err error
		if buttons, err = readBlocks(p.Get("blocks")); err != nil {
			return a.misuse("invalid_blocks", "%v", err)
		}
	}
	m.Text, m.Plain, m.Buttons = text, p.Get("mrkdwn") == "false", buttons
	return nil
}

func readBlocks(encoded string) (buttons []Button, err error) {
	type text struct {
		Type, Text string
		Verbatim   bool
	}
	var blocks []struct {
		Type     string
		Text     text
		Elements []struct {
			Type, Value string
			ActionID    string `json:"action_id"`
			Text        text
		}
	}
	if err := json.Unmarshal([]byte(encoded), &blocks); err != nil || len(blocks) > maxBlocks {
		return nil, errors.Join(err, fmt.Errorf("want a list of at most %d blocks", maxBlocks))
	}
	for _, block := range blocks {
		switch t := block.Text; {
		case block.Type == "section" && (t.Text == "" || length(t.Text) > maxSection):
			return nil, fmt.Errorf("a section has %d characters", length(t.Text))
		case block.Type == "section" && t.Type != "plain_text" && (t.Type != "mrkdwn" || !t.Verbatim || mention.MatchString(t.Text)):
			return nil, fmt.Errorf("a section could ping someone: %+v", t)
		case block.Type != "section" && (block.Type != "actions" || len(block.Elements) == 0 || len(block.Elements) > maxButtons):
			return nil, fmt.Errorf("a block of type %q with %d elements", block.Type, len(block.Elements))
		}
		seen := map[string]bool{}
		for _, e := range block.Elements {
			if e.Type != "button" || e.Text.Type != "plain_text" || e.Text.Text == "" || length(e.Text.Text) > maxLabel || length(e.Value) > maxValue || seen[e.ActionID] {
				return nil, fmt.Errorf("a button is not valid: %+v", e)
			}
			seen[e.ActionID] = true
			buttons = append(buttons, Button{e.Text.Text, e.Value, e.ActionID})
		}
	}
	return buttons, nil
}
