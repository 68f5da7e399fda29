package api

import (
	"context"
	"net/http"
	"slices"

	"bulkhead/api/internal/param"
	"bulkhead/internal/memory"
)

type changeNoteInput struct {
	param.InProfile
	Body memory.NoteChange
}

func (s *Server) addMemory() {
	const notes = profilePath + "/memory"
	editor := func() memory.Editor { return memory.Editor{DB: s.options.DB, Secrets: s.options.Vault.Reader} }
	handle(s, route{method: http.MethodGet, path: notes, summary: "List the profile's notes, and then each person's", rule: forOwners("memory.list")},
		func(ctx context.Context, in *profileList) (*answer[page[memory.Notebook]], error) {
			own, people, err := editor().List(ctx, in.From(), in.Limit+1)
			listed := pageOf(people, in.Limit, func(book memory.Notebook) string { return book.Person })
			if own != nil {
				listed.Items = slices.Insert(listed.Items, 0, *own)
			}
			return reply(listed, err)
		})
	handle(s, route{method: http.MethodPatch, path: notes, summary: "Add, replace or remove one note", rule: forOwners("memory.change").audited()},
		func(ctx context.Context, in *changeNoteInput) (*answer[memory.Notebook], error) {
			book, err := editor().Change(ctx, in.Body)
			if err == nil {
				callOf(ctx).entry.Target = book.Person
			}
			return reply(book, err)
		})
}
