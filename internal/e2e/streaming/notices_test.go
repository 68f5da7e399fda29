package streaming

import (
	"fmt"
	"net/http"
	"strings"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
)

// code has about 30 characters a line.
func code(n int) (lines string) {
	for i := range n {
		lines += fmt.Sprintf("if a < %d && b > c { run(%d) }\n", i, i)
	}
	return lines
}

// wantCodeInTopic relies on the fake to refuse a part that is too long or does not parse.
func (c *scene) wantCodeInTopic(lines int) {
	c.t.Helper()
	c.bot.AwaitText(fmt.Sprintf("run(%d)", lines-1))
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), "") }
	sent := c.bot.Sent()
	if !strings.Contains(squeeze(strings.Join(texts(sent), "")), squeeze(code(lines))) {
		c.t.Errorf("the code is not whole and in order in %.80q", texts(sent))
	}
	for _, message := range sent {
		if message.Thread != topic || message.ParseMode != "HTML" {
			c.t.Errorf("%.80q went to topic %d as %q", message.Text, message.Thread, message.ParseMode)
		}
	}
}

func longBoardNotice(c *scene) {
	c.Do(http.MethodPut, "/api/v1/boards/"+c.name, map[string]any{"members": []string{c.name}}).Want(http.StatusOK)
	c.answers <- model.Answer{Calls: []llm.Call{e2e.Call("kanban_complete", e2e.Args{"summary": "```go\n" + code(400) + "```"})}}
	c.write("/kanban create Write the code")
	c.wantCodeInTopic(80) // a board shows the first 3,000 characters
}
