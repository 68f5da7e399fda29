package gateway

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/ids"
	"bulkhead/internal/runs"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

var chatPattern = regexp.MustCompile(`^[\w@-]{1,64}(:[\w.]{1,64})?$`)

// viaMark joins a routed chat's name to the id of the bot's profile.
const viaMark = ":via:"

func (h host) Compose(ctx context.Context, notice runs.Notice) (runs.Post, error) {
	t, err := h.tenants.Get(ctx)
	if err != nil {
		return nil, err
	}
	scope, err := profiles.From(ctx)
	if err != nil {
		return nil, err
	}
	notice.Text = t.scrub(ctx, notice.Text)
	composed, err := t.composeFor(ctx, notice.Chat, notice.Text)
	if err != nil {
		return nil, err
	}
	return func(tx *store.Tx) (delivery int64, err error) {
		err = sessions.Lock(tx, notice.Session)
		inSession := err == nil
		if err != nil && fault.As(err) == nil {
			return 0, err
		}
		if !inSession && len(composed) == 0 {
			return 0, nil
		}
		holder, files, excuse, err := t.storeNoticeFiles(tx, notice, inSession, scope.Run().Person.Role)
		if err != nil {
			return 0, err
		}
		for _, text := range composed {
			out := *text // the transaction may be repeated
			out.parts, out.onReply = slices.Concat(text.parts, out.channel.compose(out.to, excuse).parts), notice.OnReply
			if out.onReply != "" && out.channel.inFlatThread(out.to.Address) {
				out.parts = append(out.parts, out.channel.compose(out.to, howToReplyInThread).parts...)
			}
			if err := out.attach(holder, files).enqueue(tx); err != nil {
				return 0, err
			}
			if err := out.markRouted(tx); err != nil {
				return 0, err
			}
			delivery = out.id
		}
		if !inSession {
			return delivery, nil
		}
		// Only a session's turn adds to it, so the notice takes its place in the queue.
		tx.OnPossibleCommit(func() { t.wakeSession(notice.Session) })
		_, err = insertMessage(tx, &message{session: notice.Session, externalID: "notice:" + ids.New(), body: body{
			Notice: true, Text: strings.TrimSpace(notice.Text + "\n\n" + excuse), Files: files,
		}}, true)
		return delivery, err
	}, nil
}

// markRouted records whose notice a row in another profile's outbox is.
func (o *outgoing) markRouted(tx *store.Tx) error {
	if !o.to.isRouted() {
		return nil
	}
	_, err := tx.In(o.channel.ctx).Exec(`UPDATE outbox SET routed_for = $3 WHERE profile_id = $1 AND id = $2`, o.id, o.to.For.ID)
	return err
}

// composeFor sends through whichever bot the profile has by then, and through another's only to a chat that it routes here.
func (t *tenant) composeFor(ctx context.Context, chat, text string) ([]*outgoing, error) {
	switch chat {
	case "", "api":
		return nil, nil
	case runs.Owners:
		return t.toOwners(ctx, text)
	}
	name, via, routed := strings.Cut(chat, viaMark)
	platform, place, named := strings.Cut(name, ":")
	c := t.channel(platform)
	if c == nil || (named || routed) && !chatPattern.MatchString(place) || routed && via == "" {
		return nil, fault.New(fault.Invalid, "invalid_chat",
			"%.80q is not a chat; write PLATFORM:CHAT, PLATFORM:CHAT:THREAD, or PLATFORM for the home chat, where PLATFORM is telegram, discord or slack", chat)
	}
	_, hasBot := configOf(c.platform, t.scope.Info().Settings)
	to := origin{Platform: platform}
	to.Chat, to.Thread, _ = strings.Cut(place, ":")
	var err error
	switch {
	case !named:
		to, err = c.homeOrigin(ctx)
	case routed || !hasBot:
		to, err = c.routedChat(ctx, to.Address, via)
	}
	switch bot := t.channelOf(&to); {
	case err != nil:
		return nil, err
	case to.Chat != "" && bot != nil:
		out, err := bot.composeNotice(to, bot.spellAdded(text))
		return []*outgoing{out}, err
	case routed:
		return nil, fault.New(fault.Invalid, "chat_not_routed", "%s is not routed to profile %s by that bot, so it cannot write there", name, t.scope.Name())
	case !hasBot:
		return nil, fault.New(fault.Invalid, "no_such_channel", "profile %s has no %s bot, and no bot routes that chat to it; add channels.%[2]s to it", t.scope.Name(), platform)
	}
	return nil, t.noHomeChat()
}

// storeNoticeFiles returns the session that holds them, and what to say of those that there is no room for.
func (t *tenant) storeNoticeFiles(tx *store.Tx, notice runs.Notice, inSession bool, from profiles.Role) (holder string, files []sessions.File, excuse string, err error) {
	holder = notice.Session
	if !inSession && len(notice.Files) > 0 {
		if holder, err = t.noticeHolder(tx); err != nil {
			return "", nil, "", err
		}
	}
	for _, file := range notice.Files {
		stored, err := sessions.AddFile(tx, holder, file, t.limits().AttachmentsMB, from)
		if full := fault.As(err); full != nil {
			excuse += fmt.Sprintf("I could not send the file `` %s `` (%s).\n", file.Name, full.Message)
		} else if err != nil {
			return "", nil, "", err
		} else {
			files = append(files, stored)
		}
	}
	return holder, files, excuse, nil
}

// noticeHolder returns today's session for the files of notices that belong to none, and deletes those that nothing needs any more.
func (t *tenant) noticeHolder(tx *store.Tx) (string, error) {
	today := runs.SessionOf(t.scope.ID(), "notice", time.Now().UTC().Format(time.DateOnly))
	spent, err := store.Column[string](tx, `SELECT id FROM sessions WHERE profile_id = $1 AND realm = $2 AND id <> $3
		AND NOT EXISTS (SELECT 1 FROM outbox WHERE profile_id = $1 AND state = 'pending')
		AND NOT EXISTS (SELECT 1 FROM outbox WHERE routed_for = $1 AND state = 'pending' AND routed_for <> '')`, today.Realm, today.ID)
	for _, id := range spent {
		err = errors.Join(err, sessions.Delete(tx, id))
	}
	return today.ID, errors.Join(err, sessions.Ensure(tx, today, 0))
}

// addedCommand returns the added command that a message is, or that it runs by replying to a notice, as its name and arguments.
func (b *batch) addedCommand(tx *store.Tx, a arrival) (string, error) {
	if _, found := b.findAdded(a.Command); found {
		return a.Command + a.Text[len("/")+len(a.Command):], nil
	}
	if a.Command != "" || a.FromBot || strings.TrimSpace(a.Text) == "" || len(a.Files) > 0 {
		return "", nil
	}
	command, err := b.questionInThread(tx, a)
	switch {
	case command != "" || err != nil:
		return command + " " + a.Text, err
	case a.RepliesTo == "":
		return "", nil
	}
	err = tx.In(b.channel.ctx).Get(`SELECT on_reply FROM outbox WHERE profile_id = $1 AND platform = $2 AND chat = $3 AND on_reply <> ''
		AND ' ' || platform_ids || ' ' LIKE $4 AND routed_for = $5 ORDER BY id DESC LIMIT 1`,
		store.Args{a.origin.Platform, a.From.Chat, "% " + a.RepliesTo + " %", a.origin.For.ID}, &command)
	if errors.Is(err, store.ErrNoRows) {
		return "", nil
	}
	return command + " " + a.Text, err
}

func (g *Gateway) findAdded(name string) (runs.Command, bool) {
	added := g.options.Commands()
	if i := slices.IndexFunc(added, func(c runs.Command) bool { return c.Name == name }); i >= 0 {
		return added[i], true
	}
	return runs.Command{}, false
}

func (t *tenant) runAdded(ctx context.Context, m *message) (sessions.Event, error) {
	name := strings.Fields(m.Text)[0]
	text := "That command is gone."
	if command, found := t.findAdded(name[len("/"):]); found {
		var err error
		text, err = command.Run(ctx, runs.Request{ID: m.externalID, Arguments: strings.TrimSpace(m.Text[len(name):]), Session: m.CommandFor})
		if refusal := fault.As(err); refusal != nil {
			text = "I did not take that: " + refusal.Message + "."
		} else if err != nil {
			return sessions.Event{}, err
		}
	}
	return sessions.Event{Kind: sessions.Reply, Text: t.scrub(ctx, text)}, nil
}
