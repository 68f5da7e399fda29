package gateway

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"bulkhead/internal/agent"
	"bulkhead/internal/fault"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

func modelLabel(model profiles.Model) string {
	return strings.TrimSpace(model.Provider + " " + model.Name)
}

// modelsOf returns a profile's models, and the place of a session's among them.
func modelsOf(tx *store.Tx, settings *profiles.Settings, session string) ([]profiles.Model, int, error) {
	state, err := sessions.StateOf(tx, session)
	models := agent.Models(settings)
	return models, agent.Chosen(models, state.Model), err
}

func (b *batch) modelCommand(tx *store.Tx, a arrival) (string, error) {
	info := b.scope.Info()
	if err := info.Runnable(); err != nil {
		return "", err
	}
	models, chosen, err := modelsOf(tx, info.Settings, a.session.ID)
	text := fmt.Sprintf("This conversation uses %s.", codeSpan(modelLabel(models[chosen])))
	if len(models) == 1 || a.person.Role != profiles.Owner {
		return text, err
	}
	text += " Choose with `/model NUMBER` or `/model NAME`:\n"
	for i, model := range models {
		text += fmt.Sprintf("\n%d. %s", i+1, codeSpan(modelLabel(model)))
	}
	return text, err
}

func (o order) chooseModel(context.Context) (sessions.Event, error) {
	models := agent.Models(o.settings)
	i, err := findModel(models, argumentsOf(o.Text))
	if err != nil {
		return sessions.Event{}, err
	}
	chosen := sessions.Event{Kind: sessions.Choice, Text: fmt.Sprintf("This conversation now uses %s.", codeSpan(modelLabel(models[i])))}
	if i > 0 { // the first follows the settings, whatever they come to name
		chosen.Model = agent.ChoiceOf(models[i])
	}
	return chosen, nil
}

// findModel does not repeat what was typed, which may be an address or a key.
func findModel(models []profiles.Model, wanted string) (int, error) {
	wanted = strings.Join(strings.Fields(strings.Trim(wanted, "`")), " ")
	if number, err := strconv.Atoi(wanted); err == nil && number >= 1 && number <= len(models) {
		return number - 1, nil
	}
	named := func(m profiles.Model) bool {
		return strings.EqualFold(m.Name, wanted) || strings.EqualFold(modelLabel(m), wanted)
	}
	switch i := slices.IndexFunc(models, named); {
	case i >= 0 && slices.ContainsFunc(models[i+1:], named):
		return 0, fault.New(fault.Invalid, "model_ambiguous", "several models have that name; give its number, from /model")
	case i >= 0 || strings.EqualFold(wanted, "default"):
		return max(i, 0), nil
	}
	return 0, fault.New(fault.NotFound, "model_not_found", "that is not this profile's model or one of its fallbacks; /model lists them")
}
