package approvals

import (
	"fmt"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/discord"
)

// On Discord a notice is addressed to the owner, while their answer comes from a channel's id.
func TestAnOwnerAnswersARequestInTheirDirectChatOnDiscord(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		const ownerID, memberID = "1001", "1002"
		fake, token := discord.Start(t), discord.Token("900000000000000001", "key")
		bot := fake.AddBot(token)
		p := start(t, s).add(t, "a", membersRuns, fmt.Sprintf("channels: {discord: {api_url: %q, pace: false, owners: [%s], members: [%s]}}", fake.URL, ownerID, memberID))
		p.SetSecret("a", "DISCORD_BOT_TOKEN", token)
		bot.AwaitConnected(true)
		for run, asReply := range []bool{false, true} {
			bot.Write(discord.Direct(memberID, order(risky)))
			request := bot.AwaitText(discord.DM(ownerID), p.awaitPending(1)[0].ID)
			p.AwaitDelivered("a")
			answer := discord.Direct(ownerID, "/approve")
			if asReply {
				answer.ReplyTo = request.ID
			}
			bot.Write(answer)
			bot.AwaitText(discord.DM(memberID), fmt.Sprintf("run %d.", run+1))
		}
		e2e.Eventually(t, "Discord has taken the menu", func() bool { return len(bot.Menu()) > 0 })
	})
}
