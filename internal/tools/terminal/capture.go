package terminal

import (
	"fmt"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"bulkhead/internal/lazy"
	"bulkhead/secrets"
)

const (
	headBytes = 384 << 10
	tailBytes = 512 << 10
	// margin is kept before the tail, to see the whole of any secret that reaches into it. It is twice the longest.
	margin = 128 << 10
)

// capture keeps the start and the end of the output that nobody has taken yet.
type capture struct {
	mu         sync.Mutex
	head, tail []byte
	dropped    int64 // from between them
}

func (c *capture) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fits := min(len(data), max(0, headBytes-len(c.head)))
	c.head, c.tail = append(c.head, data[:fits]...), append(c.tail, data[fits:]...)
	if len(c.tail) > 2*(margin+tailBytes) {
		c.trim()
	}
	return len(data), nil
}

func (c *capture) trim() {
	if excess := len(c.tail) - (margin + tailBytes); excess > 0 {
		c.tail, c.dropped = c.tail[:copy(c.tail, c.tail[excess:])], c.dropped+int64(excess)
	}
}

// take empties the capture into clean text. It never divides a secret, whose halves no scrubber would know:
// not where it cuts, and not at the end of output that may go on.
func (c *capture) take(ended bool, scrubbers ...*secrets.Scrubber) (text string, cut int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trim()
	var start string
	head, rest := string(c.head), string(c.tail)
	if c.dropped == 0 {
		rest = head + rest
	} else {
		headEnd, tailStart := safeEnd(head, scrubbers), safeEnd(rest[:margin], scrubbers)
		cut = c.dropped + int64(len(head)-headEnd+tailStart)
		start = fmt.Sprintf("%s\n[... %d bytes of output were cut here; to keep it all, redirect it to a file ...]\n", readable(head[:headEnd], scrubbers), cut)
		rest = rest[tailStart:]
	}
	end := len(rest)
	if !ended {
		end = safeEnd(rest, scrubbers)
	}
	c.head, c.tail, c.dropped = []byte(rest[end:]), nil, 0
	return start + readable(rest[:end], scrubbers), cut
}

// safeEnd returns how much of the start of a stream ends inside no secret and no character.
func safeEnd(text string, scrubbers []*secrets.Scrubber) int {
	end := len(text)
	for start := end - 1; start >= max(0, len(text)-utf8.UTFMax); start-- {
		if utf8.RuneStart(text[start]) {
			if !utf8.FullRuneInString(text[start:]) {
				end = start
			}
			break
		}
	}
	safe := end
	for _, scrubber := range scrubbers {
		_, held := scrubber.Split(text[:end])
		safe = min(safe, end-len(held))
	}
	return safe
}

// escapes matches the sequences that colour a terminal, move its cursor and set its title.
var escapes = lazy.Regexp(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(\a|\x1b\\)|\(B)`)

// readable scrubs first, since a secret may hold characters that it changes.
func readable(output string, scrubbers []*secrets.Scrubber) string {
	size := len(output)
	for _, scrubber := range scrubbers {
		output = scrubber.Scrub(output)
	}
	output = strings.ReplaceAll(escapes.ReplaceAllString(output, ""), "\r\n", "\n")
	odd := 0
	text := strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return '\n'
		case r == utf8.RuneError || unicode.IsControl(r) && r != '\n' && r != '\t':
			odd++
			return '?'
		}
		return r
	}, output)
	// A few odd bytes are a stray accent or the separators of find -print0.
	if len(output) > 1024 && odd > len(output)/4 {
		return fmt.Sprintf("[%d bytes of binary output; redirect it to a file, or look at part of it with od]", size)
	}
	return text
}
