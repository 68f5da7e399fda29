package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"bulkhead/gateway"
	"bulkhead/profiles"
)

func (v *invocation) newApply() *cobra.Command {
	var files []string
	var dryRun bool
	cmd := &cobra.Command{
		Use: "apply -f FILE", Short: "Create or replace profiles from a YAML or JSON file",
		Long: `Create or replace a profile for each document of a file, with --- between documents.
A refused document leaves its profile as it was, and does not stop the others.`,
		Example: "  bulkhead apply -f profiles.yaml\n  bulkhead apply -f - --dry-run < profiles.yaml",
		Args:    takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: v.run(func(ctx context.Context, _ []string) error {
			if len(files) != 1 || files[0] == "" {
				return usagef("name one file with -f, or standard input with -f -")
			}
			return v.apply(ctx, files[0], dryRun)
		}),
	}
	cmd.Flags().StringArrayVarP(&files, "file", "f", nil, "the `file` of documents; - is standard input")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "report what would change, and change nothing")
	return cmd
}

func (v *invocation) apply(ctx context.Context, file string, dryRun bool) error {
	data, err := v.input.readFile(ctx, file, profiles.MaxFileBytes)
	if err != nil {
		return err
	}
	if len(data) == 0 {
		return fmt.Errorf("%s is empty; a profile needs at least name and model", fileLabel(file))
	}
	v.api.create = true
	var results page[profiles.Applied]
	err = v.api.call(ctx, http.MethodPost, apiPath("apply")+"?dry_run="+strconv.FormatBool(dryRun), data, &results)
	if p, ok := errors.AsType[*problem](err); ok && p.Code == "invalid_document" {
		v.noteProblems(file, p.Errors)
		p.Detail = fileLabel(file) + " was refused, and nothing was changed"
	}
	if err != nil {
		return err
	}
	suffix, refused, stored := "", 0, map[string]bool{}
	if dryRun {
		suffix = " (dry run)"
	}
	for _, result := range results.Items {
		if result.Name != "" {
			v.line("%s: %s%s", result.Name, result.Outcome, suffix)
		}
		v.noteProblems(file, result.Problems)
		if result.Outcome == profiles.Refused {
			refused++
		} else if !dryRun {
			stored[result.Name] = true
		}
	}
	if len(stored) > 0 {
		v.warnOfProfiles(ctx, stored)
	}
	if refused > 0 {
		return &problem{Code: "documents_refused", Items: results.Items,
			Detail: fmt.Sprintf("refused %d of %d documents; a refused one changes nothing", refused, len(results.Items))}
	}
	v.result(results)
	return nil
}

func (v *invocation) noteProblems(file string, problems profiles.Problems) {
	for _, p := range problems {
		place := fileLabel(file)
		if p.Line > 0 {
			place += ":" + number(p.Line)
		}
		p.Line = 0
		v.note("%s: %s", place, p)
	}
}

func (v *invocation) warnOfProfiles(ctx context.Context, names map[string]bool) {
	all, err := list[profileView](ctx, v.api, apiPath("profiles"), 0)
	if err != nil {
		v.warn("the profiles are stored, but their status could not be read: %v", err)
	}
	for _, view := range all.Items {
		if names[view.Name] {
			v.warnOfStatus(view.Name, view.Status)
		}
	}
}

func (v *invocation) warnOfStatus(name string, status gateway.Status) {
	if len(status.Missing) == 0 && status.Reason != "" && status.State != "template" {
		v.warn("%s: %s", name, status.Reason)
	}
	for _, secret := range status.Missing {
		if strings.Contains(status.Reason, secret) { // it knows whether a grant is at fault
			v.warn("%s: %s", name, status.Reason)
		} else {
			v.warn("%s: the secret %s is missing; run `bulkhead secret set %[1]s %[2]s`", name, secret)
		}
	}
	if len(status.Inactive) > 0 {
		v.warn("%s: stored, but of no effect in a template: %s", name, strings.Join(status.Inactive, ", "))
	}
	for _, warning := range status.Warnings {
		v.warn("%s: %s", name, warning)
	}
}
