package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/fault"
	"bulkhead/internal/store"
)

// The states of a MessageFate that a verdict can have.
const (
	fatePassedOver = "passed_over"
	fateRefused    = "refused"
	fateRouted     = "routed"
	fateAnswered   = "answered" // without a turn; its delivery decides what is reported
)

// MessageFate is what became of a message. It holds nothing of what was written.
type MessageFate struct {
	State      string    `json:"state" enum:"never_received,passed_over,refused,routed,waiting,needs_secret,needs_approval,running,failed,stopped,no_reply,undelivered,delivered"`
	ReceivedAt time.Time `json:"received_at,omitzero"`
	Cause      string    `json:"cause"`
	Fix        string    `json:"fix,omitempty"`
	Delivery   *Delivery `json:"delivery,omitempty" doc:"What was to be sent for it and has not arrived"`
}

// ChatReport is the fate of a chat's last message.
type ChatReport struct {
	MessageFate
	LastTaken *MessageFate  `json:"last_taken,omitempty" doc:"The last message that got a turn, where a later one got none"`
	Channel   ChannelStatus `json:"channel,omitzero" doc:"Absent if the profile has no bot on that platform"`
}

// inquiry looks into one chat with all its threads, or into one thread.
type inquiry struct {
	*chatChannel
	tx *store.Tx
	channel.Address
	quotesErrors bool
}

// Why reports on a chat of ctx's profile. A turn's error can quote the conversation, so only quotesErrors shows more than its code.
func (g *Gateway) Why(ctx context.Context, chat string, quotesErrors bool) (ChatReport, error) {
	t, err := g.tenants.Get(ctx)
	if err != nil {
		return ChatReport{}, err
	}
	c, place, err := t.findChat(store.CleanText(strings.TrimSpace(chat)))
	if err != nil {
		return ChatReport{}, err
	}
	q := inquiry{c, g.options.DB.Read(ctx), place, quotesErrors}
	report := ChatReport{Channel: c.currentStatus()}
	taken, err := q.lastTaken(ctx)
	if err != nil {
		return ChatReport{}, err
	}
	v, err := q.lastVerdict()
	switch {
	case err != nil:
	case taken == nil && v.at.IsZero():
		report.MessageFate = q.neverReceived()
	case taken != nil && !v.at.After(taken.ReceivedAt):
		report.MessageFate = *taken
	default:
		report.MessageFate, err = q.explain(v)
		report.ReceivedAt, report.LastTaken = v.at.UTC(), taken
	}
	report.Fix = c.spell(report.Fix)
	if warning := c.signatureWarning(report.Channel); warning != "" && report.Channel.LastRefusedCall.After(report.ReceivedAt) {
		report.Fix = strings.TrimSuffix(warning+". Otherwise, "+report.Fix, ". Otherwise, ")
	}
	return report, err
}

// findChat takes a platform on which the profile has no bot too, since a route may bring it messages.
func (t *tenant) findChat(name string) (*chatChannel, channel.Address, error) {
	var platforms, configured []string
	for _, c := range t.channels {
		platforms = append(platforms, c.platform.Name())
		if _, has := configOf(c.platform, t.scope.Info().Settings); has {
			configured = append(configured, c.platform.Name())
		}
	}
	platform, rest, _ := strings.Cut(name, ":")
	if len(configured) == 1 && strings.ToUpper(platform) == platform { // no chat's id has small letters
		platform, rest = configured[0], name
	}
	if chat, thread, _ := strings.Cut(rest, ":"); t.channel(platform) != nil && chat != "" {
		return t.channel(platform), channel.Address{Chat: chat, Thread: thread}, nil
	}
	return nil, channel.Address{}, fault.New(fault.Invalid, "invalid_chat",
		"name the chat by its id, as PLATFORM:CHAT or PLATFORM:CHAT:THREAD; the platforms are %s", strings.Join(platforms, ", "))
}

func (q inquiry) lastVerdict() (v verdict, err error) {
	unstored := q.verdicts.newest(q.Address) // first, since it may be stored meanwhile
	err = q.tx.Get(`SELECT at, state, cause FROM chat_verdicts WHERE profile_id = $1 AND platform = $2 AND chat = $3 AND ($4 = '' OR thread = $4)
		ORDER BY at DESC LIMIT 1`, store.Args{q.platform.Name(), q.Chat, q.Thread}, &v.at, &v.state, &v.cause)
	if errors.Is(err, store.ErrNoRows) || err == nil && unstored.at.After(v.at) {
		return unstored, nil
	}
	return v, err
}

func (q inquiry) explain(v verdict) (MessageFate, error) {
	switch v.state {
	case fateAnswered:
		return q.delivered(v.at)
	case fateRouted:
		if target, err := q.options.Registry.Get(v.cause); err != nil || target.Created.After(v.at) {
			return MessageFate{State: fateRouted, Cause: "a route gave it to the profile " + v.cause + ", which has been deleted since",
				Fix: "see that the route leads to a profile that exists; if no answer came, send the message again"}, nil
		}
		return MessageFate{State: fateRouted, Cause: "a route gave it to the profile " + v.cause, Fix: "ask the same of that profile; its replies are among this profile's deliveries"}, nil
	case fateRefused:
		return MessageFate{State: fateRefused, Cause: "it was refused with " + v.cause + ", and the sender was told why", Fix: fixFor(v.cause)}, nil
	}
	cause, fix, _ := strings.Cut(v.cause, "; ")
	return MessageFate{State: fatePassedOver, Cause: cause, Fix: cmp.Or(fix, fixForPassing(cause, "channels."+q.platform.Name()))}, nil
}

func (q inquiry) neverReceived() MessageFate {
	fate := MessageFate{State: "never_received", Cause: "no message of this chat is on record", Fix: "check the chat's id. " + receptionHint(q.platform.Name())}
	if _, configured := configOf(q.platform, q.scope.Info().Settings); !configured {
		fate.Cause += ", and the profile has no bot on " + q.platform.Name()
		fate.Fix = "add one under channels, or ask about the profile whose bot is in that chat"
	} else if trouble := q.botTrouble(); trouble != "" {
		fate.Cause, fate.Fix = fate.Cause+", and "+trouble, q.botFix()
	}
	return fate
}

func (q inquiry) botTrouble() string {
	status := q.currentStatus()
	if status.State == stateConnected || status.State == "" {
		return ""
	}
	return strings.TrimSuffix("the bot is "+status.State+": "+status.Reason, ": ")
}

func (q inquiry) botFix() string {
	if q.scope.Info().Paused {
		return "resume the profile"
	}
	return "see to the bot first; `bulkhead profile check " + q.scope.Name() + "` tries it"
}

// delivered reports on the reply that was queued with an answer. No row names its message, so it is found by its time.
func (q inquiry) delivered(answered time.Time) (MessageFate, error) {
	const commitTakes = 10 * time.Second // at the very most
	d := &Delivery{}
	err := q.tx.Get(`SELECT `+deliveryColumns+` FROM outbox WHERE profile_id = $1 AND platform = $2 AND chat = $3 AND ($4 = '' OR thread = $4)
		AND created_at >= $5 AND created_at <= $6 ORDER BY id LIMIT 1`,
		store.Args{q.platform.Name(), q.Chat, q.Thread, answered, answered.Add(commitTakes)}, d.columns()...)
	if errors.Is(err, store.ErrNoRows) {
		return MessageFate{State: "no_reply", Cause: "it was handled, and nothing was queued for the chat"}, nil
	} else if err != nil || d.State == deliverySent {
		return MessageFate{State: "delivered", Cause: "it was answered, and the platform took the reply"}, err
	}
	fate := MessageFate{State: "undelivered", Delivery: d, Cause: "it was answered, but ", Fix: "wait; it is sent by itself"}
	retry := fmt.Sprintf("run `bulkhead deliveries %s --retry %d`", q.scope.Name(), d.Seq)
	switch trouble := q.botTrouble(); {
	case d.State == deliveryFailed:
		fate.Cause, fate.Fix = fate.Cause+"the reply could not be sent: "+d.Error, "remove that cause, then "+retry
	case d.State == deliveryUnknown:
		fate.Cause, fate.Fix = fate.Cause+"the reply may not have arrived: "+d.Error, "if it is not in the chat, "+retry
	case d.NotBefore.After(time.Now()):
		fate.Cause += "the reply waits until " + d.NotBefore.UTC().Format(time.RFC3339) + ": " + cmp.Or(d.Error, "the platform asked for a pause")
	case trouble != "":
		fate.Cause, fate.Fix = fate.Cause+trouble, q.botFix()
	default:
		fate.Cause += cmp.Or(d.Error, "the reply is being sent, or waits behind earlier ones to this chat")
	}
	return fate, nil
}
