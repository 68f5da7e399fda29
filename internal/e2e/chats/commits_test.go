package chats

import (
	"slices"
	"sync/atomic"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/store/storetest"
)

func TestALoneChatsTurnWaitsForTwoCommits(t *testing.T) {
	t.Parallel()
	w := start(t, e2e.New(t, storetest.Postgres(t)))
	bot := w.add("a", 100, "streaming: false, "+everyRole)
	w.awaitState("a", "connected")
	w.Execute(`CREATE TABLE written (transaction BIGINT);
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO written VALUES (txid_current()); RETURN NULL; END';
		CREATE TRIGGER noted AFTER INSERT OR UPDATE ON inbox FOR EACH ROW EXECUTE FUNCTION note();
		CREATE TRIGGER noted AFTER INSERT OR UPDATE ON outbox FOR EACH ROW EXECUTE FUNCTION note()`)
	var sending atomic.Bool
	defer w.release()
	bot.Intercept(func(call telegram.Call) *telegram.Fault {
		if call.Method == "sendMessage" {
			sending.Store(true)
			<-w.released
		}
		return nil
	})
	bot.Queue(telegram.Private(owner, "one"))
	e2e.Eventually(t, "the reply is on its way", sending.Load)
	commits := storetest.Number(t, w.Database, `SELECT count(DISTINCT transaction) FROM written`)
	if marked := storetest.Number(t, w.Database, `SELECT count(*) FROM outbox WHERE sending`); commits != 2 || marked != 1 {
		t.Errorf("%d commits came before the send, and %d rows are marked", commits, marked)
	}
}

func TestACommitWhoseAnswerIsLostCostsNoSecondCallOrSend(t *testing.T) {
	for commit, carries := range map[string]string{"of the message": "the question", "of the reply": "re: the question"} {
		t.Run(commit, func(t *testing.T) {
			t.Parallel()
			line := storetest.NewLine(t, storetest.Postgres(t))
			w := start(t, e2e.New(t, line.URL))
			bot := w.add("a", 100, "streaming: false, "+everyRole)
			w.awaitState("a", "connected")
			line.BreakAfter(carries)
			w.expect(bot, telegram.Private(owner, "the question"), "re: the question")
			w.expect(bot, telegram.Private(owner, "another"), "re: another")
			w.settle("a", bot)
			w.wantSent(bot, "re: the question", "re: another")
			w.wantModelCalls(2)
			if shown := len(w.request("another").Messages); shown != 3 || line.Broken() != 1 {
				t.Errorf("the model was shown %d messages, and the line broke %d times", shown, line.Broken())
			}
			if slices.ContainsFunc(w.deliveries("a"), func(d delivery) bool { return d.MayDuplicate }) {
				t.Error("a send that was made once counts as a possible duplicate")
			}
		})
	}
}

func TestAMessageThatWaitsForASlotHasNotBegun(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		bot := w.add("a", 100, everyRole, "limits: {parallel_turns: 1}")
		bot.Queue(telegram.Private(owner, "slow"))
		w.request("slow")
		waiting := bot.Queue(telegram.Private(member, "tea"))
		bot.AwaitConfirmed()
		bot.Edit(waiting, "coffee")
		bot.AwaitConfirmed()
		w.release()
		bot.AwaitText("re: coffee")
		w.wantModelCalls(2)
	})
}
