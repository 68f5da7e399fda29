package discord

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/gorilla/websocket"

	"bulkhead/internal/channel"
	"bulkhead/internal/egress"
	"bulkhead/internal/excerpt"
	"bulkhead/internal/ids"
	"bulkhead/internal/spawn"
)

const (
	maxBackoff     = 10 * time.Second
	maxResumeTries = 3
)

var errReconnect = errors.New("Discord asked for a new connection") //nolint:staticcheck // a name

// receiver keeps a bot connected.
type receiver struct {
	*bot
	inbox  channel.Inbox
	keeper keeper

	retries       *channel.Retries
	failedResumes int  // on sockets that opened; an outage says nothing of the session
	unreachable   bool // the last address could not be dialled
}

// Receive returns nil when ctx ends.
func (b *bot) Receive(ctx context.Context, inbox channel.Inbox) error {
	r := &receiver{bot: b, inbox: inbox, keeper: keeper{store: b.link.State}, retries: newRetries(inbox)}
	err := newRetries(inbox).Persist(ctx, func() error { return r.keeper.load(ctx, b.id) })
	for err == nil {
		trouble := r.connect(ctx)
		if routine := r.retries.Fresh() && errors.Is(trouble, errReconnect); routine {
			trouble = nil
		}
		err = r.retries.RideOut(ctx, trouble)
	}
	if ctx.Err() != nil {
		return nil //nolint:nilerr // being stopped is no failure
	}
	return err
}

// connect runs one socket to its end, and returns why it ended.
func (r *receiver) connect(ctx context.Context) error {
	token, err := r.ownToken(ctx)
	if err != nil {
		return err
	}
	owner := ids.Digest(token, r.settings.APIURL)
	if r.keeper.get().Session.Owner != owner || r.failedResumes >= maxResumeTries {
		r.keeper.forgetSession()
		r.failedResumes = 0
	}
	last := r.keeper.get().Session
	address, resuming := last.URL, last.ID != ""
	if address == "" || r.unreachable {
		if address, err = r.findGateway(ctx, !resuming); err != nil {
			return err
		}
	}
	conn, err := r.dial(ctx, address)
	if r.unreachable = err != nil; err != nil {
		return fmt.Errorf("cannot reach Discord's gateway: %w", err)
	}
	s := &socket{receiver: r, conn: conn, owner: owner, unsaved: make(chan struct{}, 1)}
	err = s.run(ctx)
	if s.progressed {
		r.retries.Reset()
		r.failedResumes = 0
	} else if resuming {
		r.failedResumes++
	}
	return r.explain(err)
}

// findGateway returns the socket's address, once the bot may identify if it has to.
func (r *receiver) findGateway(ctx context.Context, toIdentify bool) (string, error) {
	spent := r.keeper.get().Budget
	if wait := spent.wait(time.Now(), r.settings.Pace); toIdentify && wait > identifyGap {
		return "", &callError{wait: wait, text: fmt.Sprintf(
			"the bot has begun %d Discord sessions within a day; the next waits %s, so that Discord does not reset the token", spent.Count, wait.Round(time.Second))}
	} else if toIdentify && wait > 0 && !spawn.Sleep(ctx, wait) {
		return "", ctx.Err()
	}
	var found struct {
		URL   string `json:"url"`
		Limit struct {
			Remaining  *int    `json:"remaining"`
			ResetAfter float64 `json:"reset_after"`
		} `json:"session_start_limit"`
	}
	err := r.call(ctx, request{method: http.MethodGet, route: "/gateway/bot"}, &found)
	if failureOf(err).status == http.StatusNotFound {
		err = r.call(ctx, request{method: http.MethodGet, route: "/gateway"}, &found)
	}
	if left := found.Limit.Remaining; err == nil && toIdentify && left != nil && *left <= 0 {
		wait := min(milliseconds(found.Limit.ResetAfter), budgetDay)
		return "", &callError{wait: wait, text: fmt.Sprintf(
			"the bot has used up Discord's daily limit of new sessions, which resets in %s; is another program using its token?", wait.Round(time.Second))}
	}
	return found.URL, err
}

func milliseconds(value float64) time.Duration { return seconds(value / 1000) }

func (r *receiver) dial(ctx context.Context, address string) (*websocket.Conn, error) {
	parsed, err := url.Parse(address)
	if err != nil || !r.mayFollow(parsed) {
		return nil, errors.New("the API gave no usable address for it; check channels.discord.api_url")
	}
	query := parsed.Query()
	query.Set("v", "10")
	query.Set("encoding", "json")
	parsed.RawQuery = query.Encode()
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	return egress.DialSocket(ctx, parsed.String())
}

// explain acts on the code that Discord closed with.
func (r *receiver) explain(err error) error {
	closed, ok := errors.AsType[*websocket.CloseError](err)
	if !ok {
		return err
	}
	lasting := func(text string) error {
		return channel.LastingError{Cause: fmt.Errorf("Discord closed the socket with %d: %s", closed.Code, text)} //nolint:staticcheck // a name
	}
	switch closed.Code {
	case 4004:
		return r.badToken("Discord has refused the token (4004)")
	case 4010, 4011:
		return lasting("a bot in 2,500 servers or more needs sharding, which Bulkhead does not do")
	case 4012, 4013:
		return lasting("it does not take this version of the protocol or its intents; check channels.discord.api_url, or update Bulkhead")
	case 4014:
		return lasting("turn on Message Content Intent on the Bot page of the Developer Portal, then set the secret " + r.settings.TokenSecret + " again")
	case 4003, 4007, 4009: // the session is gone
		r.keeper.forgetSession()
	}
	return fmt.Errorf("the socket to Discord closed with %d %s", closed.Code, excerpt.Chars(closed.Text, maxReason))
}

func newRetries(inbox channel.Inbox) *channel.Retries {
	return &channel.Retries{Inbox: inbox, Most: maxBackoff, Judge: func(trouble error) (time.Duration, bool) {
		failure := failureOf(trouble)
		return failure.wait, failure.verdict == channel.BadToken
	}}
}
