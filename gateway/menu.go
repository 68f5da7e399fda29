package gateway

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/ids"
	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
)

const (
	menuAttempts = 5
	// menuSpacing is the mean time between two bots' registrations when many start together.
	menuSpacing = 20 * time.Millisecond
	menuDelay   = 250 * time.Millisecond
)

// menu lists the commands for a platform. Skills are not in it, since not everyone may know of them.
func (g *Gateway) menu() (menu []channel.Command) {
	for _, c := range commands() {
		menu = append(menu, channel.Command{Name: c.name, Help: c.help, Arguments: c.arguments})
	}
	for _, c := range g.options.Commands() {
		menu = append(menu, channel.Command{Name: c.Name, Help: c.Help, Arguments: "what to do"})
	}
	return menu
}

// offerMenu soon gives the platform its menu, unless ctx's owner, the bot's receiver, stops first.
func (c *chatChannel) offerMenu(ctx context.Context, bot channel.Bot) {
	const name = "gateway.menu"
	if registrar, ok := bot.(channel.Registrar); ok {
		spawn.After(ctx, name, menuDelay, func(ctx context.Context) { // by when the other profiles have started
			spawn.After(ctx, name, c.menuTurn(), func(ctx context.Context) { c.registerCommands(ctx, bot.ID(), registrar) })
		})
	}
}

func (c *chatChannel) registerCommands(ctx context.Context, botID string, registrar channel.Registrar) {
	for attempt := 1; ; attempt++ {
		err := c.register(ctx, botID, registrar)
		if err == nil || ctx.Err() != nil {
			return
		}
		wait, hopeless := backoff(2*attempt, time.Minute), attempt == menuAttempts
		if refusal, ok := errors.AsType[*channel.SendError](err); ok {
			wait, hopeless = max(wait, refusal.Wait), hopeless || refusal.Verdict == channel.Refused || refusal.Verdict == channel.BadToken
		}
		if hopeless {
			c.options.Log.WarnContext(ctx, "the platform did not take the menu of commands; typed commands still work", "platform", c.platform.Name(), "cause", c.scrub(ctx, err.Error()))
		}
		if hopeless || !spawn.Sleep(ctx, wait) {
			return
		}
	}
}

// menuTurn is a wait that grows with the number of profiles that have started.
func (g *Gateway) menuTurn() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	return rand.N(time.Duration(len(g.live)+1) * menuSpacing)
}

func (c *chatChannel) register(ctx context.Context, botID string, registrar channel.Registrar) error {
	config, _ := configOf(c.platform, c.scope.Info().Settings)
	menu, parts := c.menu(), []string{botID, config.Connection}
	for _, command := range menu {
		parts = append(parts, command.Name, command.Help, command.Arguments)
	}
	digest := ids.Digest(parts...)
	err := c.options.DB.Read(ctx).Get(`SELECT digest FROM command_menus WHERE profile_id = $1 AND platform = $2 AND digest = $3`, store.Args{c.platform.Name(), digest}, &digest)
	if !errors.Is(err, store.ErrNoRows) {
		return err
	}
	if err := registrar.Register(ctx, menu); err != nil {
		return err
	}
	return c.options.DB.Write(ctx, func(tx *store.Tx) error {
		_, err := tx.Exec(`INSERT INTO command_menus (profile_id, platform, digest) VALUES ($1, $2, $3)
			ON CONFLICT (profile_id, platform) DO UPDATE SET digest = $3`, c.platform.Name(), digest)
		return err
	})
}
