package streaming

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/llm"
)

func TestAStreamEndsAsOneCompleteAnswer(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		play(t, s, map[string]func(*scene){
			"a message grows in place":                  growsInPlace,
			"a private chat gets drafts":                getsDrafts,
			"edits stand in for drafts":                 editsWithoutDrafts,
			"a long answer follows in parts":            followsInParts,
			"a withdrawn text leaves no part":           withdrawnText,
			"a failure takes the frame's place":         failureReplaces,
			"an answer goes below what overtook it":     goesBelow,
			"an approval passes the stream":             approvalPasses,
			"a deleted frame is posted again":           deletedFrame,
			"an unanswered frame is not repeated":       unansweredFrame,
			"an unanswered last edit is repeated":       unansweredEdit,
			"a limit on a frame holds the whole chat":   limitedFrame,
			"a routed answer streams through its bot":   routed,
			"two topics stream side by side":            twoTopics,
			"a board's long notice fits its topic":      longBoardNotice,
			"no frame holds a secret":                   noSecret,
			"tool progress shows only where it is on":   progressOff,
			"tool progress gives way to the answer":     progressOn,
			"tool progress without streaming is tidied": progressAlone,
		})
	})
}

func growsInPlace(c *scene) {
	next, finish := c.slowly(chunks("One", " **two**", " three."))
	question := c.write("count")
	first := c.shows("One …")[0]
	if first.Thread != topic || first.ReplyTo != question.MessageID {
		c.t.Errorf("the first frame is %+v, want a reply in the topic", first)
	}
	if got := c.deliveries(); len(got) != 1 || got[0].State != "streaming" {
		c.t.Errorf("the deliveries are %+v", got)
	}
	next()
	if second := c.shows("One two …")[0]; second.At.Sub(first.At) < 200*time.Millisecond {
		c.t.Errorf("two frames came within %v", second.At.Sub(first.At))
	}
	finish()
	c.endsWith(forum, "One two three.")
	c.wantPosted(1)
	if got := c.deliveries(); !slices.Equal(got, []delivery{{State: "sent"}}) {
		c.t.Errorf("the deliveries are %+v, want one plain sent", got)
	}
}

func twoTopics(c *scene) {
	const otherTopic = 854
	_, _, finish := c.begin()
	_, finishOther := c.slowly(chunks("Uno", " dos."))
	c.bot.Queue(telegram.Topic(forum, otherTopic, owner, "cuenta"))
	c.shows("One …", "Uno …")
	finishOther()
	c.shows("One …", "Uno dos.")
	finish()
	if got := c.endsWith(forum, "One two.", "Uno dos."); got[0].Thread != topic || got[1].Thread != otherTopic {
		c.t.Errorf("the answers are in topics %d and %d", got[0].Thread, got[1].Thread)
	}
	c.wantPosted(2)
}

func getsDrafts(c *scene) {
	next, finish := c.slowly(chunks("One", " two", "."))
	c.bot.Queue(telegram.Private(owner, "count"))
	c.bot.AwaitCalls("sendMessageDraft", 1)
	next()
	c.bot.Await("a second draft", func() bool { return len(c.bot.Drafts()) == 2 })
	if drafts := c.bot.Drafts(); !slices.Equal(texts(drafts), []string{"One …", "One two …"}) || drafts[0].ID != drafts[1].ID || len(c.deliveries()) > 0 {
		c.t.Errorf("got the drafts %+v and the deliveries %+v", drafts, c.deliveries())
	}
	finish()
	c.endsWith(owner, "One two.")
	c.wantPosted(1)
}

func editsWithoutDrafts(c *scene) {
	c.bot.Lack("sendMessageDraft")
	_, finish := c.slowly(chunks("One", " two."))
	c.bot.Queue(telegram.Private(owner, "count"))
	c.bot.AwaitText("One …")
	finish()
	c.endsWith(owner, "One two.")
	c.wantPosted(1)
}

// paragraph is long enough that two do not fit one message.
func paragraph(word string) string { return strings.Repeat(word+" ", 3000/(len(word)+1)) + word + "." }

func followsInParts(c *scene) {
	a, b, d := paragraph("first"), paragraph("second"), paragraph("third")
	next, finish := c.slowly(chunks(a, "\n\n"+b, "\n\n"+d))
	c.write("count")
	c.shows("first. …")
	next()
	c.shows("first.", "second. …")
	finish()
	if got := texts(c.endsWith(forum, a, b, d)); got[1] != b {
		c.t.Errorf("the second part ends with %q", got[1][len(b):])
	}
	c.wantPosted(3)
}

func withdrawnText(c *scene) {
	_, cut := c.slowly(model.Answer{Chunks: []string{paragraph("first") + "\n\n" + paragraph("second")}, Cut: true})
	_, finish := c.slowly(chunks("One", " two."))
	c.write("count")
	c.shows("first.", "second. …")
	cut()
	c.shows("One …")
	finish()
	c.endsWith(forum, "One two.")
}

func failureReplaces(c *scene) {
	_, cut := c.slowly(model.Answer{Chunks: []string{paragraph("first") + "\n\n" + paragraph("second")}, Cut: true})
	c.answers <- model.Answer{Status: http.StatusBadRequest}
	c.write("count")
	c.shows("first.", "second. …")
	cut()
	c.endsWith(forum, "I could not answer")
}

func goesBelow(c *scene) {
	_, _, finish := c.begin()
	c.write("/status")
	status := c.shows("One …", "")[1]
	finish()
	c.endsWith(forum, status.Text, "One two.")
}

func approvalPasses(c *scene) {
	if c.Status(c.name).Sandbox.Kind == "off" {
		c.t.Skip("this system has no sandbox")
	}
	risky := e2e.Call("terminal", e2e.Args{"command": "mkdir scratch && rm -rf scratch"})
	_, call := c.slowly(model.Answer{Text: "Cleaning.", Calls: []llm.Call{risky}})
	_, finish := c.slowly(chunks("It is", " done."))
	c.write("clean")
	c.shows("Cleaning. …")
	call()
	request := c.bot.AwaitText("May I run")
	c.write("/approve")
	c.shows(request.Text, "", "Cleaning.\n\nIt is …")
	finish()
	c.endsWith(forum, "May I run", "", "Cleaning.\n\nIt is done.")
}

func deletedFrame(c *scene) {
	frame, _, finish := c.begin()
	c.bot.Remove(frame)
	finish()
	if answer := c.endsWith(forum, "One two.")[0]; answer.ReplyTo != frame.ReplyTo || answer.Thread != topic {
		c.t.Errorf("the answer is %+v, want it where the frame was", answer)
	}
}

// Telegram cannot say which message that was, so the frame stays, marked as unfinished.
func unansweredFrame(c *scene) {
	c.bot.FailNext("sendMessage", telegram.AcceptThenDrop())
	_, next, finish := c.begin()
	next()
	c.bot.AwaitCalls("sendChatAction", len(c.bot.Calls("sendChatAction"))+1)
	finish()
	c.endsWith(forum, "One …", "One two.")
	if got := c.deliveries(); !slices.Equal(got, []delivery{{State: "sent", MayDuplicate: true}}) {
		c.t.Errorf("the deliveries are %+v, want one that may duplicate", got)
	}
}

func unansweredEdit(c *scene) {
	_, _, finish := c.begin()
	c.bot.FailNext("editMessageText", telegram.AcceptThenDrop(), telegram.AcceptThenDrop())
	finish()
	c.endsWith(forum, "One two.")
	if got := c.deliveries(); !slices.Equal(got, []delivery{{State: "sent"}}) {
		c.t.Errorf("the deliveries are %+v, want one plain sent", got)
	}
}

// wantQuietAfterFirstEdit checks that the forum got no call for that long.
func (c *scene) wantQuietAfterFirstEdit(wait time.Duration) {
	c.t.Helper()
	calls := c.callsTo(forum)
	i := slices.IndexFunc(calls, func(call telegram.Call) bool { return call.Method == "editMessageText" })
	if quiet := calls[i+1].At.Sub(calls[i].At); quiet < wait {
		c.t.Errorf("%s came %v into the wait", calls[i+1].Method, quiet)
	}
}

func limitedFrame(c *scene) {
	_, next, finish := c.begin()
	c.bot.FailNext("editMessageText", telegram.TooManyRequests(2))
	next()
	c.shows("One two. …")
	finish()
	c.endsWith(forum, "One two.")
	c.wantPosted(1)
	c.wantQuietAfterFirstEdit(2 * time.Second)
}

func noSecret(c *scene) {
	const start, end = "zq7-the-start", "-and-its-end"
	c.SetSecret(c.name, "SHOP_KEY", start+end)
	next, finish := c.slowly(chunks("Key: "+start, end+" it is", "."))
	c.write("tell")
	c.shows("Key: …")
	next()
	c.shows("Key: [redacted] it is …")
	finish()
	c.endsWith(forum, "Key: [redacted] it is.")
}

// The settings that count are the bot's, and neither profile's secret is shown.
func routed(c *scene) {
	const start, end, other = "zq7-the-start", "-and-its-end", "xk9-of-the-guest"
	guest := c.name + "-guest"
	c.PutProfile(guest, e2e.ModelAt(c.model))
	c.SetSecret(guest, "SHOP_KEY", other)
	c.SetSecret(c.name, "SHOP_KEY", start+end)
	c.configure(`routes: [{chat: "-200", profile: ` + guest + `}],`)
	next, finish := c.slowly(chunks(other+" and "+start, end+" it is", "."))
	c.write("tell")
	c.shows("[redacted] and …")
	next()
	c.shows("[redacted] and [redacted] it is …")
	finish()
	c.shows("[redacted] and [redacted] it is.")
	c.wantPosted(1)

	c.slowly(chunks("One", " two."))
	c.write("count")
	c.shows("it is.", "One …")
	c.Do(http.MethodDelete, e2e.ProfilePath(guest), nil).Want(http.StatusNoContent)
	c.shows("it is.", "has been deleted; tell whoever runs this bot")
}

// useTool starts a turn whose model is silent after one tool call, until finish.
func (c *scene) useTool() (finish func()) {
	c.answers <- model.Answer{Text: "Noting.", Calls: []llm.Call{e2e.Call("memory", e2e.Args{"action": "add", "target": "profile", "content": "private"})}}
	c.write("note")
	return func() { c.answers <- model.Answer{Text: "Noted."} }
}

func progressOff(c *scene) {
	finish := c.useTool()
	c.shows("Noting. …")
	finish()
	c.endsWith(forum, "Noting.\n\nNoted.")
}

func progressOn(c *scene) {
	c.configure("tool_progress: true,")
	finish := c.useTool()
	c.shows("Noting.\n\nUsing memory …")
	finish()
	c.endsWith(forum, "Noting.\n\nNoted.")
	c.wantPosted(1)
}

func progressAlone(c *scene) {
	c.configure("tool_progress: true, streaming: false,")
	finish := c.useTool()
	if line := c.shows("…")[0]; line.Text != "Using memory …" {
		c.t.Errorf("the chat shows %q", line.Text)
	}
	finish()
	c.endsWith(forum, "Noting.\n\nNoted.")
	c.wantPosted(2)
}
