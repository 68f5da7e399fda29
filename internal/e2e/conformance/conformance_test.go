package conformance

import (
	"testing"

	"bulkhead/internal/e2e"
)

func TestEveryPlatformBehavesAlike(t *testing.T) {
	t.Parallel()
	play(t, e2e.New(t, ""), []behaviour{
		{"messages are answered in order, and once", inOrderAndOnce, true},
		{"each place has its conversation", conversations, false},
		{"a change of settings loses no reply", reloadDuringATurn, true},
		{"a quotation reaches the model", quotation, false},
		{"files and a voice note come in", filesIn, true},
		{"a file and a reminder stay in their thread", threadsKeepTheirOwn, false},

		{"a 429 is waited out", limitedSend, false},
		{"an outage is ridden out", outageOfSends, false},
		{"an unanswered send is repeated at most once", unansweredSend, false},
		{"a long reply arrives whole", longReply, false},
		{"a job's long result arrives whole", longJobResult, false},
		{"emoji and punctuation fit", awkwardTexts, false},
		{"a stream ends as one answer and pings nobody", streamEndsAsOne, false},
		{"a command's answer streams too", commandStreams, true},
		{"a long answer streams in parts, at the platform's pace", longStream, false},
		{"a 429 on the last edit leaves one answer", limitedLastEdit, false},
		{"a stop removes the frame", stopRemovesTheFrame, false},

		{"commands come by the platform's own means", commands, true},
		{"a command that is stopped or joined leaves nothing owed", commandsThatEndEarly, false},
		{"a message, a command and a button get one verdict", oneVerdict, true},
		{"an owner's button decides an approval", approval, true},
		{"a stranger pairs, and is revoked", pairing, false},
		{"a route leads to another profile and never falls back", route, false},
		{"bots stop at the hop limit", hopLimit, false},
		{"a bad token stops the bot, and why says so", badToken, true},
	}, false)
}
