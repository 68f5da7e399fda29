package cli

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"bulkhead/internal/hermes/adopt"
)

type startResult struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	adopt.ImportStart
}

func (v *invocation) newImportStart() *cobra.Command {
	return &cobra.Command{
		Use: "start [PROFILE...]", Short: "Start the bots, jobs, boards and curators that `import hermes` left paused",
		Long:    "Start the bots, jobs, boards and curators that `import hermes` left paused. Stop Hermes first.\nWith names, only those profiles start, and no board.",
		Example: "  bulkhead import start\n  bulkhead import start acme", ValidArgsFunction: v.completeProfile,
		RunE: v.run(v.startImported),
	}
}

func (v *invocation) startImported(ctx context.Context, names []string) error {
	var waiting arrivals
	if len(names) == 0 {
		if err := v.api.get(ctx, apiPath("imports"), &waiting); err != nil {
			return err
		}
	}
	for _, p := range waiting.Profiles {
		if !p.Started {
			names = append(names, p.Name)
		}
	}
	results := []startResult{}
	for _, name := range names {
		result := startResult{Kind: "profile", Name: name}
		err := v.api.call(ctx, http.MethodPost, apiPath("imports", "profiles", name, "start"), nil, &result.ImportStart)
		if status := statusOf(err); status == http.StatusNotFound || status == http.StatusConflict {
			result.Refused = []string{err.Error()}
		} else if err != nil {
			return err
		} else {
			v.line("profile %s: started (%s)", name, strings.Join(slices.Concat(result.Bots, []string{fmt.Sprint("jobs: ", result.Jobs)}), ", "))
		}
		for _, refusal := range result.Refused {
			v.warn("%s: %s", name, refusal)
		}
		if results = append(results, result); err != nil && len(names) == 1 {
			return err
		}
	}
	for _, b := range waiting.Boards {
		if b.Started {
			continue
		}
		if err := v.api.call(ctx, http.MethodPost, apiPath("imports", "boards", b.Name, "start"), nil, nil); err != nil {
			return err
		}
		v.line("board %s: started", b.Name)
		results = append(results, startResult{Kind: "board", Name: b.Name})
	}
	if len(results) == 0 {
		v.line("Nothing is waiting to start.")
	} else if v.api.offline {
		v.line("No server is running. They will run once you start one:\n  %s", v.api.commandLine("serve"))
	}
	v.result(page[startResult]{Items: results})
	return nil
}
