package gateway

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/ids"
	"bulkhead/internal/spawn"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

// The states of a channel.
const (
	stateWaiting    = "waiting" // for a secret
	stateConnecting = "connecting"
	stateConnected  = "connected"
	stateDegraded   = "degraded" // it keeps trying
	stateFailed     = "failed"   // it has stopped trying, until its settings or secrets change
	stateStopped    = "stopped"  // with its profile, or because no server runs
)

// chatChannel is one profile's presence on one platform.
type chatChannel struct {
	*tenant
	platform channel.Platform

	// Guarded by tenant.reconciling.
	claimed   string // digest of the token that this profile holds
	connected string // digest of what bot was opened with
	receiver  *spawn.Group

	mu     sync.Mutex
	bot    channel.Bot // nil while nothing may be sent
	status ChannelStatus
	taken  bool // another profile holds its token
	lanes  map[string]*lane

	streams  streams
	verdicts verdicts
}

func (t *tenant) channel(platform string) *chatChannel {
	for _, c := range t.channels {
		if c.platform.Name() == platform {
			return c
		}
	}
	return nil
}

func configOf(platform channel.Platform, settings *profiles.Settings) (channel.Config, bool) {
	if settings == nil || settings.Template {
		return channel.Config{}, false
	}
	return platform.Config(settings)
}

func (c *chatChannel) secret(ctx context.Context, name string) (string, error) {
	value, err := c.options.Secrets.Get(ctx, name)
	return strings.TrimSpace(value.Reveal()), err
}

// reconcile keeps the bot unless its connection or its secrets have changed. An error means that
// the database failed.
func (c *chatChannel) reconcile(ctx context.Context) error {
	info := c.scope.Info()
	config, configured := configOf(c.platform, info.Settings)
	if !configured {
		c.disconnect(ChannelStatus{})
		if info.Settings == nil {
			return nil // it is only set aside, and keeps its bot
		}
		return c.claim(ctx, "")
	}

	if config.TokenSecret == profiles.HeldToken {
		c.disconnect(ChannelStatus{State: stateStopped, Reason: "it was imported and is paused; stop Hermes, then run `bulkhead import start`"})
		return c.claim(ctx, "")
	}
	if err := c.dropListedPairings(ctx, config.Audience); err != nil {
		return err
	}
	names := append([]string{config.TokenSecret}, config.OtherSecrets...)
	values := make([]string, len(names))
	waiting := ChannelStatus{State: stateWaiting}
	for i, name := range names {
		var err error
		if values[i], err = c.secret(ctx, name); errors.Is(err, secrets.ErrNotSet) {
			waiting.Missing, waiting.Reason = append(waiting.Missing, name), err.Error()
			c.awaitSecret(name)
		} else if err != nil {
			return err
		}
	}
	connection := ids.Digest(append(values, config.Connection)...)
	if connection != c.connected || len(waiting.Missing) > 0 {
		c.disconnect(ChannelStatus{State: stateConnecting})
	}
	switch err := c.claim(ctx, values[0]); {
	case errors.Is(err, errTokenTaken):
		c.fail(ctx, nil, err)
		return nil
	case err != nil:
		return err
	case len(waiting.Missing) > 0:
		c.disconnect(waiting)
		return nil
	}
	if c.connected == "" {
		c.connected = connection
		if err := c.open(ctx, info.Settings, c.watchingSecrets(names, values)); err != nil {
			c.fail(ctx, nil, err)
		}
	}
	c.syncReceiver(ctx, info, names)
	return nil
}

// secretReader is how a bot reads its secrets, which it does at each use.
type secretReader = func(ctx context.Context, name string) (string, error)

// watchingSecrets reconciles the channel when a read finds another value than the given one.
// A granted file changes without a signal, and the claim must follow the token in it.
func (c *chatChannel) watchingSecrets(names, values []string) secretReader {
	opened := make(map[string]string, len(names))
	for i, name := range names {
		opened[name] = ids.Digest(values[i])
	}
	return func(ctx context.Context, name string) (string, error) {
		value, err := c.secret(ctx, name)
		if errors.Is(err, secrets.ErrNotSet) || err == nil && ids.Digest(value) != opened[name] {
			c.awaitSecret(name)
		}
		return value, err
	}
}

func (c *chatChannel) open(ctx context.Context, settings *profiles.Settings, secret secretReader) error {
	bot, err := c.newBot(ctx, settings, secret)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bot = bot
	for chat, l := range c.lanes {
		c.startLane(chat, l)
	}
	return nil
}

func (c *chatChannel) newBot(ctx context.Context, settings *profiles.Settings, secret secretReader) (channel.Bot, error) {
	client, err := c.options.Clients.Trusted(ctx)
	if err != nil {
		return nil, err
	}
	link := channel.Link{Settings: settings, HTTP: client, Log: c.options.Log, Secret: secret, State: botState{c}}
	if c.options.PublicURL != "" {
		link.HookURL = c.options.PublicURL + "/hooks/" + c.scope.Name() + "/" + c.platform.Name()
	}
	return c.platform.Open(ctx, link)
}

// syncReceiver starts or stops taking messages. A paused profile still sends what it owes.
func (c *chatChannel) syncReceiver(ctx context.Context, info *profiles.Info, secretNames []string) {
	bot := c.currentBot()
	switch {
	case bot == nil:
		c.stopReceiving()
		for _, name := range secretNames {
			c.awaitSecret(name)
		}
	case info.Paused || c.options.Offline || c.isDraining() || !c.held():
		c.stopReceiving()
		c.setState(stateStopped)
	case c.receiver == nil:
		c.receiver = spawn.NewGroup(ctx, nil)
		c.setState(stateConnecting)
		c.offerMenu(c.receiver.Attach(ctx), bot)
		// It fails only if the profile has stopped.
		_ = spawn.Go(c.receiver.Attach(ctx), "gateway.receiver", func(ctx context.Context) {
			err := spawn.Try(func() error { return bot.Receive(ctx, chatInbox{c, bot}) })
			if ctx.Err() == nil && err != nil {
				c.fail(ctx, bot, err)
			}
		})
	}
}

func (c *chatChannel) stopReceiving() {
	if c.receiver != nil {
		c.receiver.Stop(nil) // waits, so that one token never has two polls
		c.receiver = nil
	}
}

func (c *chatChannel) disconnect(status ChannelStatus) {
	c.stopReceiving()
	c.connected = ""
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bot, c.status = nil, status
}

func (c *chatChannel) currentBot() channel.Bot {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bot
}

func (c *chatChannel) setState(state string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bot != nil {
		c.status.State, c.status.Reason = state, ""
	}
}

// fail gives up on a bot, unless another has replaced it. What it has not sent waits for the next.
func (c *chatChannel) fail(ctx context.Context, bot channel.Bot, cause error) {
	reason := c.scrub(ctx, cause.Error())
	c.mu.Lock()
	current := c.bot == bot
	if current {
		c.bot, c.status.State, c.status.Reason = nil, stateFailed, reason
	}
	c.mu.Unlock()
	if !current {
		return
	}
	c.options.Log.ErrorContext(ctx, "a channel has failed", "platform", c.platform.Name(), "cause", reason)
	if bot != nil {
		c.recheckSoon() // stops its receiver, and finds a token that has changed meanwhile
	}
}

func (c *chatChannel) report(ctx context.Context, bot channel.Bot, trouble error) {
	state, reason := stateConnected, ""
	if trouble != nil {
		state, reason = stateDegraded, c.scrub(ctx, trouble.Error())
	}
	c.mu.Lock()
	changed := c.bot == bot && c.status.State != state
	if c.bot == bot {
		c.status.State, c.status.Reason = state, reason
		if trouble == nil {
			c.status.LastContact = time.Now().UTC()
		}
	}
	c.mu.Unlock()
	switch {
	case changed && trouble == nil:
		c.options.Log.InfoContext(ctx, "a channel is connected", "platform", c.platform.Name())
	case changed:
		c.options.Log.WarnContext(ctx, "a channel is degraded", "platform", c.platform.Name(), "cause", reason)
	}
}

// scrub cleans text from outside for a status or a stored error.
func (t *tenant) scrub(ctx context.Context, text string) string {
	scrubber, err := t.options.Secrets.Scrubber(ctx)
	if err != nil {
		return "the cause is withheld, because the secrets to remove from it cannot be read"
	}
	return scrubber.Scrub(text)
}
