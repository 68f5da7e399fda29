package conformance

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/transcription"
)

func inOrderAndOnce(c *scene) {
	first := c.say(member, threadA, "slow")
	first.again()
	answers := c.sixMessages()
	c.sees(direct(owner), answers[5])
	close(c.goOn)
	c.settle()
	first.again()
	c.endsWith(direct(owner), answers...)
	c.wantReply(c.endsWith(threadA, "slow")[0], first)
	c.wantModelCalls(7)
}

func conversations(c *scene) {
	c.write(letter{from: member, in: room, text: "chatter", aside: true})
	c.write(letter{from: member, in: threadA, text: "chatter", aside: true})
	for _, turn := range []struct {
		from    person
		in      place
		text    string
		earlier int // turns of its conversation
	}{
		{owner, direct(owner), "figs", 0}, {member, direct(member), "dates", 0}, {owner, direct(owner), "limes", 1},
		{owner, room, "plums", 0}, {member, room, "grapes", 0},
		{owner, threadA, "apples", 0}, {owner, threadB, "quinces", 0}, {member, threadA, "pears", 1},
	} {
		c.say(turn.from, turn.in, turn.text)
		c.sees(turn.in, turn.text)
		if history := c.request(turn.text).Messages; len(history) != 2*turn.earlier+1 {
			c.t.Errorf("%s came with %+v, want %d earlier turns", turn.text, history, turn.earlier)
		}
	}
	c.settle()
	c.wantModelCalls(8)
}

func reloadDuringATurn(c *scene) {
	c.say(owner, threadA, "slow")
	c.request("slow")
	c.configure("require_mention: false,", "soul: Be brief.")
	c.write(letter{from: member, in: threadB, text: "unaddressed", aside: true})
	c.sees(threadB, "unaddressed")
	close(c.goOn)
	c.endsWith(threadA, "slow")
	c.wantModelCalls(2)
}

func quotation(c *scene) {
	earlier := c.write(letter{from: member, in: room, text: "the earth is flat", aside: true})
	c.write(letter{from: owner, in: room, text: "is that so?", quotes: earlier.id})
	if got := c.request("is that so?").LastUser(); !strings.Contains(got, "\n> the earth is flat") {
		c.t.Errorf("the model got %q", got)
	}
	c.endsWith(room, "is that so?")
}

func filesIn(c *scene) {
	c.configure("", "transcription: {base_url: "+transcription.Start(c.t).URL+"}")
	c.write(letter{from: owner, in: threadA, text: "read this", file: &file{Name: "note.txt", Type: "text/plain", Data: "the code is 7731"}})
	c.write(letter{from: member, in: room, text: "see this", file: &file{Name: "cat.png", Type: "image/png", Data: string(model.Picture(4, 4).Data)}})
	c.write(letter{from: member, in: direct(member), file: &file{Name: "voice.ogg", Type: "audio/ogg", Data: string(transcription.Recording("spoken words")), Voice: true}})
	if body := string(c.request("read this").Body); !strings.Contains(body, "the code is 7731") {
		c.t.Errorf("the model did not get the file: %q", c.request("read this").LastUser())
	}
	if pictures := c.request("see this").LastMessage().Images; len(pictures) != 1 {
		c.t.Errorf("the model got %d pictures", len(pictures))
	}
	c.endsWith(direct(member), "echo: spoken words")
	c.wantModelCalls(3)
}

func threadsKeepTheirOwn(c *scene) {
	words := map[place]string{threadA: "apples", threadB: "quinces"}
	for in, word := range words {
		c.say(owner, in, e2e.Order(e2e.Call("write_file", e2e.Args{"path": word + ".txt", "content": "some " + word})))
		c.say(owner, in, e2e.Order(e2e.Call("send_file", e2e.Args{"path": word + ".txt"})))
		c.say(owner, in, e2e.Order(e2e.Call("cronjob", e2e.Args{"action": "create", "name": word, "schedule": "in 1s", "prompt": "buy " + word})))
	}
	for in, word := range words {
		c.await("the reminder", func() bool {
			return slices.ContainsFunc(c.shownIn(in), func(m shown) bool { return strings.Contains(m.Text, "echo:") && strings.Contains(m.Text, "buy "+word) })
		})
	}
	c.settle()
	var files int
	for _, m := range c.messages() {
		word, known := words[m.In]
		if m.File != (file{}) {
			files++
		}
		if !known || m.File != (file{}) && m.File != (file{Name: word + ".txt", Data: "some " + word}) {
			c.t.Errorf("%+v is out of place", m)
		}
	}
	if files != len(words) {
		c.t.Errorf("%d files arrived", files)
	}
}

func TestEveryWayInHasTheProfilesOwnTools(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, "")
	answers := model.Start(t, e2e.Obey)
	platforms := slices.DeleteFunc(ways(), func(w way) bool { return w.second })
	toolsets := map[string]string{"few": "toolsets: [memory]", "many": "toolsets: [memory, file, web]"}
	bots := map[string][]driver{}
	for profile := range toolsets {
		bots[profile] = mapped(platforms, func(w way) driver { return w.start(t, 100+len(bots)) })
	}
	t.Cleanup(s.Kill) // before the fakes give up their ports
	s.Start()
	for profile, line := range toolsets {
		var channels []string
		for i, w := range platforms {
			channels = append(channels, channelOf(w, bots[profile][i], ""))
		}
		s.PutProfile(profile, e2e.ModelAt(answers)+line+"\nchannels: {"+strings.Join(channels, ", ")+"}")
		for _, bot := range bots[profile] {
			for name, value := range bot.secrets() {
				s.SetSecret(profile, name, value)
			}
		}
	}
	for profile := range toolsets {
		by := func(way string) string { return profile + " by " + way }
		s.Socket(profile).Write(e2e.Frame{Type: "send", ID: "1", Session: "s", Text: by("socket")})
		s.Do(http.MethodPost, e2e.ProfilePath(profile, "jobs"), map[string]string{"name": "job", "schedule": "in 1s", "prompt": by("job")}).Want(http.StatusCreated)
		for i, w := range platforms {
			bots[profile][i].write(letter{from: owner, in: direct(owner), text: by(w.platform)})
		}
	}
	for profile := range toolsets {
		toolsBy := func(way string) []string {
			return answers.Await(t, func(r model.Request) bool { return strings.Contains(r.LastUser(), profile+" by "+way) }).Tools
		}
		want := toolsBy("socket")
		if !slices.Contains(want, "memory") || slices.Contains(want, "read_file") != (profile == "many") {
			t.Errorf("%s has %q", profile, want)
		}
		for _, way := range []string{"telegram", "discord", "slack", "job"} {
			if got := toolsBy(way); !slices.Equal(got, want) {
				t.Errorf("%s has %q by %s, and %q by its socket", profile, got, way, want)
			}
		}
	}
}
