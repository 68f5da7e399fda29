package telegram

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxUnits = 4096
	maxBytes = 32768
)

// Entity is a formatted stretch of a message. Telegram repairs bad nesting in silence; Parse leaves it for tests to see.
type Entity struct {
	Tag      string // in lower case
	Text     string
	URL      string   // of a link
	Language string   // of code
	Inside   []string // the enclosing tags, outermost first
}

// Parse applies the rules of sendMessage to a text and returns what a person would see. The mode is "HTML" or empty.
// It counts length in UTF-16 units, the stricter reading of the limit.
func Parse(raw, mode string) (text string, entities []Entity, err error) {
	switch {
	case raw == "":
		return "", nil, errors.New("message text is empty")
	case len(raw) > maxBytes:
		return "", nil, errors.New("text is too long")
	case !utf8.ValidString(raw):
		return "", nil, errors.New("text must be encoded in UTF-8")
	case mode == "":
		text = raw
	case strings.EqualFold(mode, "HTML"):
		p := htmlParser{raw: raw}
		if problem := p.parse(); problem != "" {
			return "", nil, errors.New("can't parse entities: " + problem)
		}
		text, entities = p.text.String(), p.entities
	default:
		return "", nil, errors.New("unsupported parse_mode")
	}
	if !strings.ContainsFunc(text, isVisible) {
		return "", nil, errors.New("text must be non-empty")
	}
	if units(text) > maxUnits {
		return "", nil, errors.New("message is too long")
	}
	return text, entities, nil
}

func isVisible(r rune) bool {
	return r > ' ' && !unicode.IsSpace(r) && !strings.ContainsRune("\u200B\u200C\u200D\u200E\u200F\u202E\u2800\uFEFF", r)
}

var (
	tagName   = regexp.MustCompile(`^[^\s>]*`)
	attribute = regexp.MustCompile(`^\s+([^\s=>]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|([\w.-]+)))?`)
	tagEnd    = regexp.MustCompile(`^\s*>`)
	reference = regexp.MustCompile(`&(?:(?:lt|gt|amp|quot)\b|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});?`)
)

type htmlParser struct {
	raw      string
	at       int
	text     strings.Builder
	open     []openTag
	entities []Entity
}

type openTag struct {
	Entity
	start int
}

// parse returns the server's words for the first problem, or "".
func (p *htmlParser) parse() (problem string) {
	for problem == "" {
		text, rest, more := strings.Cut(p.raw[p.at:], "<")
		p.text.WriteString(decode(text))
		p.at += len(text)
		switch {
		case !more && len(p.open) > 0:
			return fmt.Sprintf("Can't find end tag corresponding to start tag %q", p.open[len(p.open)-1].Tag)
		case !more:
			return ""
		case strings.HasPrefix(rest, "/"):
			problem = p.endTag()
		default:
			problem = p.startTag()
		}
	}
	return problem
}

// take consumes a match at the cursor.
func (p *htmlParser) take(pattern *regexp.Regexp) []string {
	match := pattern.FindStringSubmatch(p.raw[p.at:])
	if match != nil {
		p.at += len(match[0])
	}
	return match
}

func (p *htmlParser) startTag() string {
	offset := p.at
	p.at++
	name := strings.ToLower(p.take(tagName)[0])
	supported := strings.Fields("b strong i em u ins s strike del a code pre blockquote span tg-spoiler tg-emoji tg-time")
	if p.at < len(p.raw) && !slices.Contains(supported, name) {
		return fmt.Sprintf("Unsupported start tag %q at byte offset %d", name, offset)
	}
	attributes := map[string]string{}
	for match := p.take(attribute); match != nil; match = p.take(attribute) {
		attributes[strings.ToLower(match[1])] = decode(match[2] + match[3] + match[4])
	}
	if p.take(tagEnd) == nil {
		return fmt.Sprintf("Unclosed start tag at byte offset %d", offset)
	}
	if name == "span" && attributes["class"] != "tg-spoiler" {
		return fmt.Sprintf(`Tag "span" must have class "tg-spoiler" at byte offset %d`, offset)
	}
	tag := openTag{Entity{Tag: name, URL: attributes["href"]}, p.text.Len()}
	for _, outer := range p.open {
		tag.Inside = append(tag.Inside, outer.Tag)
	}
	if language, ok := strings.CutPrefix(attributes["class"], "language-"); ok && name == "code" && slices.Contains(tag.Inside, "pre") {
		tag.Language = language
	}
	p.open = append(p.open, tag)
	return ""
}

func (p *htmlParser) endTag() string {
	offset := p.at
	if len(p.open) == 0 {
		return fmt.Sprintf("Unexpected end tag at byte offset %d", offset)
	}
	p.at += len("</")
	name, tag := strings.ToLower(p.take(tagName)[0]), p.open[len(p.open)-1]
	if p.take(tagEnd) == nil {
		return fmt.Sprintf("Unclosed end tag at byte offset %d", offset)
	}
	if name != "" && name != tag.Tag {
		return fmt.Sprintf(`Unmatched end tag at byte offset %d, expected "</%s>", found "</%s>"`, offset, tag.Tag, name)
	}
	p.open = p.open[:len(p.open)-1]
	if tag.Text = p.text.String()[tag.start:]; tag.Text != "" {
		p.entities = append(p.entities, tag.Entity)
	}
	return ""
}

// decode resolves the four named references and numeric ones. Any other stays as text.
func decode(text string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		name := strings.Trim(match, "&;")
		digits, numeric := strings.CutPrefix(name, "#")
		if !numeric {
			return map[string]string{"lt": "<", "gt": ">", "amp": "&", "quot": `"`}[name]
		}
		base := 10
		if hex, ok := strings.CutPrefix(digits, "x"); ok {
			digits, base = hex, 16
		}
		code, err := strconv.ParseInt(digits, base, 32)
		if err != nil || code == 0 || code > unicode.MaxRune {
			return match
		}
		return string(rune(code))
	})
}
