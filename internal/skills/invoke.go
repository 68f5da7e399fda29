package skills

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"bulkhead/internal/tools"
)

// Invoke loads the skill that a person has named, and counts that as a use. It returns "" if there is none.
// Where no skill has exactly that name, an underscore stands for a hyphen or a dot, which some platforms' commands cannot have.
func (t viewTool) Invoke(ctx context.Context, name string, in tools.Conversation) (string, error) {
	all, err := t.library.List(ctx)
	if err != nil {
		return "", err
	}
	if !slices.ContainsFunc(all, func(s Skill) bool { return s.Name == name }) {
		flat := strings.NewReplacer("-", "_", ".", "_").Replace
		if i := slices.IndexFunc(all, func(s Skill) bool { return flat(s.Name) == flat(name) }); i >= 0 {
			name = all[i].Name
		}
	}
	arguments, _ := json.Marshal(viewing{Name: name}) // strings always encode
	result, err := t.Run(ctx, tools.Call{In: in, Arguments: arguments})
	if _, refused := errors.AsType[*tools.Refusal](err); refused {
		return "", nil
	}
	return result.Text, err
}
