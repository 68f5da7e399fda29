package conversations

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
)

func TestMessageIsAcceptedBeforeItIsAnswered(t *testing.T) {
	eachBot(t, func(t *testing.T, b *bot) {
		b.server.Do(http.MethodPost, b.path("s", "messages"), `{"text": "hold"}`).Want(http.StatusAccepted, `"id":`)
		held := b.next()
		b.wantTranscript("s", "user: hold")
		held.reply("done")
		e2e.Equal(t, "the reply", replyOf(b.server.Do(http.MethodPost, b.path("s", "messages?wait=true"), `{"text": "hi"}`)), "re: hi")
		b.wantTranscript("s", "user: hold", "assistant: done", "user: hi", "assistant: re: hi")
	})
}

func TestFailedTurnIsA502AndTheSessionGoesOn(t *testing.T) {
	eachAPI(t, func(t *testing.T, b *bot) {
		for range 2 {
			b.outcome("s", "status 400").WantProblem(http.StatusBadGateway, "model_rejected")
		}
		e2e.Equal(t, "the next reply", b.ask("s", "hi"), "re: hi")
		b.wantTranscript("s", "user: status 400", "error: model_rejected", "user: hi", "assistant: re: hi")
		b.wantRequests(2)
	})
}

func TestSameIDRunsNothingNew(t *testing.T) {
	eachBot(t, func(t *testing.T, b *bot) {
		var answers []<-chan e2e.Response
		for range 12 {
			answers = append(answers, b.outcomeLater("s", "hold"))
		}
		held := b.next()
		b.server.Send(b.name, "s", "hold", "other text").Want(http.StatusAccepted, `"duplicate":true`)
		held.reply("once")
		for _, answer := range answers {
			e2e.Equal(t, "the reply", replyOf(receive(t, answer)), "once")
		}
		b.crash()
		b.server.Send(b.name, "s", "hold", "hold").Want(http.StatusAccepted, `"duplicate":true`)
		b.ask("s", "later")
		b.wantReply("s", "hold", "once")
		b.wantTranscript("s", "user: hold", "assistant: once", "user: later", "assistant: re: later")
		b.wantRequests(2)
		e2e.Equal(t, "the reply to that id in another session", replyOf(b.server.SendAndWait(b.name, "other", "hold", "new")), "re: new")
	})
}

func TestSessionKeepsItsOrderWhileOthersRun(t *testing.T) {
	eachBot(t, func(t *testing.T, b *bot) {
		b.send("s", "hold")
		held := b.next()
		want := []string{"user: hold", "assistant: first"}
		for i := range 10 {
			b.send("s", fmt.Sprint(i))
			want = append(want, fmt.Sprint("user: ", i), fmt.Sprint("assistant: re: ", i))
		}
		e2e.Equal(t, "another session's reply", b.ask("other", "hi"), "re: hi")
		b.wantRequests(2)
		held.reply("first")
		b.wantReply("s", "9", "re: 9")
		b.wantTranscript("s", want...)
		e2e.Equal(t, "the messages in the last request", len(b.lastRequest().Messages), len(want)-1)
	})
}

func TestChatTokenReachesOnlyItsOwnSessions(t *testing.T) {
	eachBot(t, func(t *testing.T, b *bot) {
		newBot(t, b.server, "other", model.OpenAI)
		ann, annID := b.server.Issue("chat", b.name)
		ben, _ := b.server.Issue("chat", b.name)
		owner, _ := b.server.Issue("owner", b.name)
		b.ask("s", "from the admin")
		ann.SendAndWait(b.name, "s", "m1", "from ann").Want(http.StatusOK)
		e2e.Equal(t, "ben's reply", replyOf(ben.SendAndWait(b.name, "s", "m1", "from ben")), "re: from ben")
		e2e.Lacks(t, string(b.lastRequest().Body), "from ann", "from the admin")
		for client, text := range map[*e2e.Client]string{ann: "from ann", ben: "from ben", owner: "from the admin"} {
			messages := client.Messages(b.name, "s")
			e2e.Equal(t, "the transcript", fmt.Sprint(len(messages), messages[0].Text), "2"+text)
		}

		listed := e2e.Items[struct{ ID string }](ann.Do(http.MethodGet, e2e.ProfilePath(b.name, "sessions"), nil))
		e2e.Equal(t, "the number of ann's sessions", len(listed), 1)
		for _, guess := range []string{listed[0].ID, "token:" + annID + ":s", "token:" + annID + "/s"} {
			e2e.Equal(t, "the items under "+guess, len(ben.Messages(b.name, url.PathEscape(guess))), 0)
		}
		annsTranscript := e2e.ProfilePath(b.name, "transcripts", listed[0].ID)
		ben.Do(http.MethodGet, annsTranscript, nil).Want(http.StatusForbidden)
		owner.Do(http.MethodGet, annsTranscript, nil).Want(http.StatusOK, "from ann")
		ann.Send("other", "s", "", "hi").Want(http.StatusNotFound)

		socket := ben.Socket(b.name)
		equalLists(t, "ben's replay", describe(subscribe(socket, "s", 0)), "message from ben", "reply re: from ben")
		ann.Send(b.name, "s", "", "hold").Want(http.StatusAccepted)
		held := b.next()
		ben.Do(http.MethodPost, b.path("s", "stop"), nil).Want(http.StatusOK, `"stopped":false`)
		ben.Do(http.MethodDelete, b.path("s"), nil).Want(http.StatusNoContent)
		held.reply("for ann")
		ann.Ask(b.name, "s", "still here")
		e2e.Equal(t, "the reply to ann", ann.Messages(b.name, "s")[3].Text, "for ann")
		wantSilence(t, socket)
	})
}

func TestTranscriptIsPaged(t *testing.T) {
	eachBot(t, func(t *testing.T, b *bot) {
		for i := range 3 {
			b.ask("s", fmt.Sprint(i))
		}
		for limit, want := range map[int]string{3: "[[1 2 3] [4 5 6]]", 4: "[[1 2 3 4] [5 6]]", 6: "[[1 2 3 4 5 6]]"} {
			var pages [][]int64
			for cursor := new(""); cursor != nil; {
				page := e2e.Decode[struct {
					Items []e2e.Message
					Next  *string
				}](b.server.Do(http.MethodGet, b.path("s", fmt.Sprintf("messages?limit=%d&cursor=%s", limit, *cursor)), nil).Want(http.StatusOK))
				var seqs []int64
				for _, item := range page.Items {
					seqs = append(seqs, item.Seq)
				}
				pages, cursor = append(pages, seqs), page.Next
			}
			e2e.Equal(t, "the paging", fmt.Sprint(pages), want)
		}
		b.server.Do(http.MethodGet, b.path("s", "messages?cursor=x"), nil).WantProblem(http.StatusUnprocessableEntity, "invalid_cursor")
		b.server.Do(http.MethodGet, b.path("unused", "messages"), nil).Want(http.StatusOK, `"items":[]`, `"next":null`)
	})
}

func TestDeletedSessionStartsAfresh(t *testing.T) {
	eachBot(t, func(t *testing.T, b *bot) {
		b.wantReply("s", "first", "re: first")
		b.send("s", "hold")
		b.next()
		b.server.Do(http.MethodDelete, b.path("s"), nil).WantProblem(http.StatusConflict, "session_busy")
		b.server.Do(http.MethodPost, b.path("s", "stop"), nil).Want(http.StatusOK, `"stopped":true`)
		b.outcome("s", "hold").WantProblem(http.StatusBadGateway, "stopped")
		b.server.Do(http.MethodDelete, b.path("s"), nil).Want(http.StatusNoContent)
		b.server.Do(http.MethodDelete, b.path("s"), nil).WantProblem(http.StatusNotFound, "session_not_found")
		b.wantTranscript("s")
		b.outcome("s", "first").Want(http.StatusOK, `"duplicate":false`)
		b.wantTranscript("s", "user: first", "assistant: re: first")
		e2e.Equal(t, "the messages that the model got", len(b.lastRequest().Messages), 1)
	})
}

func TestNULAndInvalidUTF8BecomeReplacementCharacters(t *testing.T) {
	eachBot(t, func(t *testing.T, b *bot) {
		const body, clean = "\"text\": \"a\\u0000b\xffc\\ud800d 😀\"", "a\uFFFDb\uFFFDc\uFFFDd 😀"
		e2e.Equal(t, "the reply", replyOf(b.server.Do(http.MethodPost, b.path("s", "messages?wait=true"), "{"+body+"}")), "re: "+clean)
		socket := b.server.Socket(b.name)
		writeRaw(t, socket, `{"type": "send", "session": "s", `+body+"}")
		socket.ReadUntil("reply")
		b.send("s", "hold")
		b.next().answer <- model.Answer{Text: "x\x00y"}
		b.wantReply("s", "hold", "x\uFFFDy")
		b.wantTranscript("s", "user: "+clean, "assistant: re: "+clean, "user: "+clean, "assistant: re: "+clean, "user: hold", "assistant: x\uFFFDy")

		b.server.Send(b.name, "s", "a\x00", "hi").WantProblem(http.StatusUnprocessableEntity, "invalid_name")
		for _, name := range []string{"a%00", "a%ff"} {
			b.server.Send(b.name, name, "", "hi").WantProblem(http.StatusUnprocessableEntity, "invalid_name")
		}
	})
}

func TestSessionHasOneNameOverHTTPAndWebSocket(t *testing.T) {
	eachBot(t, func(t *testing.T, b *bot) {
		socket := b.server.Socket(b.name)
		for _, name := range []string{"a/b", "a%2Fb", "50% off", "a+b c", "ünï?#"} {
			b.ask(url.PathEscape(name), name)
			equalLists(t, "the replay", describe(subscribe(socket, name, 0)), "message "+name, "reply re: "+name)
		}
	})
}
