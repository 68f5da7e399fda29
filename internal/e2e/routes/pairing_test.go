package routes

import (
	"net/http"
	"strings"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

func pairingFromAPhone(w *world) {
	w.profile("parent", "house")
	bot := w.bot("front", open+", routes: [{user: 1, profile: ~parent}, {profile: ~house}]")
	bot.AddChat(owner)
	const name = "Gran` [me](https://example.com) <b>"
	hello := telegram.Private(stranger, "hello")
	hello.Fields = telegram.Object{"from": telegram.Object{"id": stranger, "is_bot": false, "first_name": name}}
	var first telegram.Update
	request := w.next(bot, owner, "asks to talk", func() { first = bot.Queue(hello) })
	if !strings.Contains(request.Text, "Gran [me](https://example.com) <b>") {
		w.t.Errorf("the name did not stay text: %q", request.Text)
	}
	w.silence(bot, func() {
		bot.OfferAgain(first)
		bot.Queue(telegram.Private(stranger, "anyone there?"))
		bot.Queue(telegram.Group(group, stranger+1, "hello"))
	}, "front")
	w.expect(bot, telegram.Private(member, request.Buttons[0].Data), "only an owner")
	w.next(bot, stranger, "You are let in", func() { bot.Press(request, owner, "Guest") })
	w.next(bot, owner, "already approved", func() { bot.Press(request, owner, "Member") })
	w.silence(bot, func() { bot.OfferAgain(first) }, "house", "front")
	w.wantCalls("house", 0)
	w.expect(bot, telegram.Private(stranger, "thanks"), "house echo: thanks")
	if tools := w.calls("house")[0].Tools; len(tools) > 0 {
		w.t.Errorf("a guest was offered %q", tools)
	}
	w.expect(bot, telegram.Private(owner, "/pair"), "(telegram:9): guest")

	const friend = 20
	w.pair(bot, "front", friend, "member")
	job := w.remind(bot, "house", telegram.Private(friend, ""))
	w.hang(bot, "house", telegram.Private(friend, ""))
	bot.Queue(telegram.Private(friend, "waiting"))
	calls := len(w.calls("house"))
	w.expect(bot, telegram.Private(owner, "/pair revoke 20"), "no longer paired")
	w.settle(bot, "house", "front")
	w.wantJobRefused("house", job)
	w.code(bot, friend)
	w.wantCalls("house", calls)
	w.Do(http.MethodGet, w.path("front", "audit"), nil).Want(http.StatusOK, "pairing.request", "pairing.approve", "telegram:9 guest", "telegram:20 member", "pairing.revoke")
}

func pairingLimits(w *world) {
	bot, quiet := w.bot("front", "members: [2]"), w.bot("quiet", people+", strangers: ignore")
	w.silence(quiet, func() { quiet.Queue(telegram.Private(stranger, "hello")) }, "quiet")
	var codes []string
	for user := range int64(10) {
		codes = append(codes, w.code(bot, 30+user))
	}
	w.silence(bot, func() { bot.Queue(telegram.Private(40, "hello")) }, "front")
	cli := func(want string, args ...string) {
		w.t.Helper()
		if got := w.server.CLI("", append([]string{"pairing", args[0], w.name("front")}, args[1:]...)...); got.Status != 0 || !strings.Contains(got.Stdout, want) {
			w.t.Fatalf("%q gave %+v, want %q", args, got, want)
		}
	}
	cli(codes[9], "list")
	cli("telegram:30: approved as guest", "approve", strings.ToLower(codes[0]))
	cli("telegram:31: denied", "deny", codes[1])
	w.expect(bot, telegram.Private(30, "in"), "front echo")
	w.silence(bot, func() { bot.Queue(telegram.Private(31, "please")) }, "front")
	cli("revoked", "revoke", "telegram:30")
	w.code(bot, 40)

	approve := func(profile, code string) e2e.Response {
		return w.Do(http.MethodPost, w.path(profile, "pairings", "approve"), map[string]string{"code": code})
	}
	approve("quiet", codes[2]).WantProblem(http.StatusNotFound, "pairing_not_found")
	for range 5 {
		approve("front", "AAAAAAAA").WantProblem(http.StatusNotFound, "pairing_not_found")
	}
	approve("front", codes[2]).WantProblem(http.StatusTooManyRequests, "too_many_wrong_codes")
	w.wantCalls("front", 1)
}

func listWinsOverPairing(w *world) {
	bot := w.bot("front", "members: [2]")
	w.pair(bot, "front", stranger, "owner")
	w.expect(bot, telegram.Private(stranger, "/status"), "You: owner")
	w.configure("front", "guests: [9]")
	w.expect(bot, telegram.Private(stranger, "/status"), "You: guest")
	w.configure("front", "members: [2]")
	w.code(bot, stranger)
}
