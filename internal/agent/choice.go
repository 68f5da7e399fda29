package agent

import (
	"slices"

	"bulkhead/internal/ids"
	"bulkhead/profiles"
)

// Models returns a profile's model and then its fallbacks.
func Models(settings *profiles.Settings) []profiles.Model {
	return append([]profiles.Model{settings.Model}, settings.Fallbacks...)
}

// ChoiceOf is how a session remembers a model. It outlasts a change in the order of the models.
func ChoiceOf(model profiles.Model) string {
	return ids.Digest(model.Provider, model.BaseURL, model.Name, model.Reasoning, model.APIKeySecret)
}

// Chosen returns the place of a session's model, which is 0 if the profile no longer has its choice.
func Chosen(models []profiles.Model, choice string) int {
	if choice == "" {
		return 0
	}
	return max(0, slices.IndexFunc(models, func(m profiles.Model) bool { return ChoiceOf(m) == choice }))
}

// inOrder puts the chosen model first. The others stay its fallbacks.
func inOrder(models []profiles.Model, choice string) []profiles.Model {
	if i := Chosen(models, choice); i > 0 {
		return slices.Concat(models[i:i+1], models[:i], models[i+1:])
	}
	return models
}
