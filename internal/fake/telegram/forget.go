package telegram

// Forget drops the calls and messages so far, so that a long run does not keep them all. Their ids stay taken.
func (b *Bot) Forget() {
	b.change(func() {
		b.calls, b.sent, b.edits, b.drafts = nil, nil, nil, nil
		for _, c := range b.chats {
			for id := range c.written {
				c.authors[id] = nil
			}
			for _, sent := range c.standing {
				c.authors[sent.ID] = nil
			}
			clear(c.written)
			c.standing = nil
		}
	})
}
