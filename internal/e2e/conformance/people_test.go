package conformance

import (
	"database/sql"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
)

// risky is a message whose turn needs an approval, and then says ran42.
func risky() string {
	return e2e.Order(e2e.Call("terminal", e2e.Args{"command": "mkdir scratch; rm -rf scratch; echo ran$((40+2))"}))
}

func commands(c *scene) {
	asked := c.order(member, room, "/whoami")
	asked.again()
	c.wantReply(c.endsWith(room, "member")[0], asked)

	c.say(owner, direct(owner), "remember figs")
	c.settle()
	c.order(owner, direct(owner), "/new")
	c.say(owner, direct(owner), "afresh")
	c.endsWith(direct(owner), "figs", "new conversation", "afresh")
	if history := c.request("afresh").Messages; len(history) != 1 {
		c.t.Errorf("after /new the model got %+v", history)
	}

	c.say(member, direct(member), "slow")
	c.request("slow")
	c.order(member, direct(member), "/stop")
	c.endsWith(direct(member), "Stopped.")
	if kept := c.keptReplyTargets(); kept > 0 {
		c.t.Errorf("%d sent deliveries keep what they answered, which for a command is a token", kept)
	}
}

func (c *scene) keptReplyTargets() (count int) {
	c.t.Helper()
	db, err := sql.Open("sqlite", filepath.Join(c.server.Data, "bulkhead.db")+"?_pragma=busy_timeout(30000)")
	if err != nil {
		c.t.Fatal(err)
	}
	defer db.Close()
	if err := db.QueryRow(`SELECT count(*) FROM outbox WHERE state = 'sent' AND reply_to <> ''`).Scan(&count); err != nil {
		c.t.Fatal(err)
	}
	return count
}

func commandsThatEndEarly(c *scene) {
	c.order(owner, direct(owner), "/ask slow")
	c.request("/ask slow")
	c.order(owner, direct(owner), "/stop")
	c.sees(direct(owner), "Stopped.")
	c.settle()

	c.say(owner, direct(owner), risky())
	c.sees(direct(owner), "May I run")
	c.order(owner, direct(owner), "/approve")
	c.sees(direct(owner), "ran42")
	c.settle()

	c.configure("busy: interrupt,")
	c.order(member, direct(member), "/tell slow")
	c.request("/tell slow")
	c.order(member, direct(member), "/tell instead")
	c.sees(direct(member), "instead")
	c.settle()

	c.configure("busy: steer,")
	c.say(owner, direct(owner), "steered slow")
	c.request("steered slow")
	c.order(owner, direct(owner), "/tell more")
	c.awaitTaken()
	c.script <- model.Answer{Calls: []llm.Call{e2e.Call("memory", e2e.Args{"action": "add", "target": "profile", "content": "a note"})}}
	close(c.goOn)
	c.sees(direct(owner), "/tell more")
	c.settle()
}

func oneVerdict(c *scene) {
	c.say(owner, threadA, risky())
	request := c.sees(threadA, "May I run")
	c.say(stranger, threadA, "let me in")
	c.order(stranger, room, "/whoami")
	request.press(stranger, "Approve")
	for _, p := range []person{member, guest} {
		request.press(p, "Approve")
		c.order(p, threadA, "/approve")
	}
	for p, role := range map[person]string{owner: "owner", member: "member", guest: "guest"} {
		c.order(p, direct(p), "/whoami")
		c.say(p, direct(p), "tools of the "+role)
		c.sees(direct(p), "tools of the")
		if got := c.shownIn(direct(p))[0].Text; !strings.Contains(got, role) {
			c.t.Errorf("the %s is told %q", role, got)
		}
		if tools := c.request("tools of the " + role).Tools; slices.Contains(tools, "terminal") != (p == owner) || (len(tools) == 0) != (p == guest) {
			c.t.Errorf("the %s has %q", role, tools)
		}
	}
	const refusal = "only an owner"
	c.await("four refusals", func() bool { return len(c.shownIn(threadA)) >= 5 })
	request.press(owner, "Deny")
	c.settle()
	all := texts(c.shownIn(threadA))
	if !slices.EqualFunc(all[1:5], slices.Repeat([]string{refusal}, 4), strings.Contains) || strings.Contains(strings.Join(all, " "), "ran42") {
		c.t.Errorf("the thread shows %q", all)
	}
	c.endsWith(room)
	c.wantModelCalls(5)
}

func approval(c *scene) {
	c.configure("", "people: {members: {toolsets: [terminal]}}")
	for _, asker := range []letter{{from: owner, in: threadB}, {from: member, in: direct(member)}} {
		asker.text = risky()
		c.write(asker)
		asked := map[person]place{owner: threadB, member: direct(owner)}[asker.from]
		c.sees(asked, "May I run").press(owner, "Approve").again()
		c.sees(asker.in, "ran42")
	}
	c.settle()
	c.wantModelCalls(4)
}

func pairing(c *scene) {
	c.say(stranger, direct(stranger), "hello").again()
	code := regexp.MustCompile(`[A-HJ-NP-Z2-9]{8}`).FindString(c.endsWith(direct(stranger), "pairing code")[0].Text)
	c.Do(http.MethodGet, c.path("pairings"), nil).Want(http.StatusOK, code)
	c.sees(direct(owner), "asks to talk").press(owner, "Guest")
	c.sees(direct(stranger), "You are let in")
	c.say(stranger, room, "thanks")
	c.order(stranger, direct(stranger), "/whoami")
	c.endsWith(direct(stranger), "pairing code", "You are let in", "guest")

	c.order(owner, direct(owner), "/pair revoke "+c.userID(stranger))
	c.sees(direct(owner), "no longer paired")
	c.say(stranger, room, "still here")
	c.endsWith(room, "thanks")
	c.wantModelCalls(1)
}

func route(c *scene) {
	target := c.profile + "-target"
	c.PutProfile(target, e2e.ModelAt(c.model)+"soul: You are the target.")
	c.configure(fmt.Sprintf("routes: [{chat: %q, profile: %s}, {user: %q, profile: missing}],", c.chatID(room), target, c.userID(guest)))
	c.say(owner, threadA, "for the target")
	c.say(owner, direct(owner), "at home")
	c.say(guest, direct(guest), "lost")
	c.sees(threadA, "for the target")
	for text, routed := range map[string]bool{"for the target": true, "at home": false} {
		if strings.Contains(c.request(text).System, "You are the target.") != routed {
			c.t.Errorf("the wrong profile answered %q", text)
		}
	}
	c.endsWith(direct(guest), "does not exist")
	c.wantModelCalls(2)

	c.order(owner, threadB, "/cron add in 1s | water the plants")
	c.await("the job's result", func() bool { return len(c.shownIn(threadB)) == 2 })
	c.Do(http.MethodGet, e2e.ProfilePath(target, "jobs"), nil).Want(http.StatusOK, "water the plants")
}

func hopLimit(c *scene) {
	c.say(otherBot, threadA, "unheard")
	c.endsWith(threadA)
	c.configure("allow_bots: true, max_bot_hops: 2,")
	for _, text := range []string{"one", "two", "three"} {
		c.say(otherBot, threadA, text).again()
	}
	c.endsWith(threadA, "one", "two")
	if fate := c.why(room); fate.State != "passed_over" || !strings.Contains(fate.Cause, "max_bot_hops") {
		c.t.Errorf("why says %+v", fate)
	}
	c.write(letter{from: member, in: threadA, text: "a word to the others", aside: true})
	c.say(otherBot, threadA, "four")
	c.endsWith(threadA, "one", "two", "four")
}

type fate struct{ State, Cause, Fix string }

func (c *scene) why(in place) fate {
	c.t.Helper()
	return e2e.Decode[fate](c.Do(http.MethodGet, c.path("why?chat="+url.QueryEscape(c.chatID(in))), nil).Want(http.StatusOK))
}

func badToken(c *scene) {
	c.say(owner, direct(owner), "slow")
	c.request("slow")
	old := c.secrets()[c.tokenSecret]
	token := c.revoke()
	close(c.goOn)
	if reason := c.awaitState("failed"); !strings.Contains(reason, c.tokenSecret) || strings.Contains(reason, old) {
		c.t.Errorf("the reason is %q", reason)
	}
	c.await("why to name the token", func() bool {
		fate := c.why(direct(owner))
		return fate.State == "undelivered" && strings.Contains(fate.Cause, c.tokenSecret)
	})
	c.SetSecret(c.profile, c.tokenSecret, token)
	c.sees(direct(owner), "slow")
	c.awaitState("connected")
	c.say(owner, direct(owner), "back again")
	c.endsWith(direct(owner), "slow", "back again")
	if fate := c.why(direct(owner)); fate.State != "delivered" || len(c.attempts(post)) > 3 {
		c.t.Errorf("after %d posts why says %+v", len(c.attempts(post)), fate)
	}
}
