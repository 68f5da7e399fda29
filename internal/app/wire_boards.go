package app

import (
	"context"

	"bulkhead/internal/cluster"
	"bulkhead/kanban"
	"bulkhead/profiles"
)

const topicBoard = "board"

func (a *App) wireBoards() {
	a.boards = kanban.New(kanban.Options{
		DB: a.db, Audit: a.audit, Log: a.log, Profile: a.registry.Get,
		Tell: func(change kanban.Change) { a.node.Send(topicBoard, "", change) },
		Ready: func(name string) error {
			ctx, err := a.registry.Enter(a.ctx, name)
			if err != nil {
				return err
			}
			return a.gateway.Host().Ready(ctx)
		},
		Current: func(name string, person profiles.Person) (profiles.Person, error) {
			ctx, err := a.registry.Enter(a.ctx, name)
			if err != nil {
				return person, err
			}
			return a.gateway.Host().Current(ctx, person)
		},
		Scrub: func(ctx context.Context, text string) (string, error) {
			own, err := a.vault.Scrubber(ctx)
			if err != nil {
				return "", err
			}
			return own.Scrub(text), nil
		},
	})
	a.commands = append(a.commands, a.boards.Command())
	cluster.Listen(a.node, topicBoard, func(ctx context.Context, from string, change kanban.Change) {
		if from != a.db.Node() {
			a.boards.Heard(ctx, change)
		}
	})
}
