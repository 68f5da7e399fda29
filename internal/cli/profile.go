package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"bulkhead/gateway"
)

// profileView is a profile's document with its status, as the API sends it.
type profileView struct {
	Name   string
	Status gateway.Status
	fields map[string]any
}

func (p *profileView) UnmarshalJSON(data []byte) error {
	type known profileView
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return errors.Join(json.Unmarshal(data, (*known)(p)), decoder.Decode(&p.fields))
}

func (p profileView) MarshalJSON() ([]byte, error) { return []byte(encodeJSON(p.fields, "")), nil }

func (v *invocation) newProfile() *cobra.Command {
	verb := func(name, short, example string, run func(ctx context.Context, profile string) error) *cobra.Command {
		return &cobra.Command{
			Use: name + " NAME", Short: short, Example: "  bulkhead profile " + name + " acme" + example,
			Args: takes(1, 1), ValidArgsFunction: v.completeProfile,
			RunE: v.run(func(ctx context.Context, args []string) error { return run(ctx, args[0]) }),
		}
	}
	var yes bool
	remove := verb("delete", "Delete a profile with its secrets, tokens and sessions", " --yes",
		func(ctx context.Context, name string) error { return v.deleteProfile(ctx, name, yes) })
	remove.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask; needed without a terminal")
	return group(&cobra.Command{Use: "profile", Short: "Inspect, pause, check and delete profiles", Example: "  bulkhead profile list\n  bulkhead profile show acme"},
		&cobra.Command{
			Use: "list", Short: "List the profiles", Example: "  bulkhead profile list --json",
			Args: takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions, RunE: v.run(v.listProfiles),
		},
		verb("show", "Show a profile's status, and where each of its settings comes from", "", v.showProfile),
		verb("get", "Print a profile's document, as YAML that apply reads", " > acme.yaml", v.getProfile),
		verb("check", "Try a profile's models, MCP servers and bots with real calls", "", v.checkProfile),
		verb("pause", "Stop taking messages; nothing stored is lost", "",
			func(ctx context.Context, name string) error { return v.switchProfile(ctx, name, "pause") }),
		verb("resume", "Take messages again", "",
			func(ctx context.Context, name string) error { return v.switchProfile(ctx, name, "resume") }),
		remove)
}

func (v *invocation) listProfiles(ctx context.Context, _ []string) error {
	found, err := list[profileView](ctx, v.api, apiPath("profiles"), 0)
	if err != nil {
		return err
	}
	v.printProfiles(found.Items)
	v.result(found)
	return nil
}

func (v *invocation) getProfile(ctx context.Context, name string) error {
	var view profileView
	if err := v.api.get(ctx, profilePath(name), &view); err != nil {
		return err
	}
	delete(view.fields, "status")
	// Applying a bare name would wipe the profile's settings.
	if len(view.fields) <= 1 && view.Status.State != "template" {
		if view.Status.State == "broken" {
			return fmt.Errorf("there is no document to print: %s", view.Status.Reason)
		}
		return errors.New("this token may read the profile's status but not its document; use an admin or viewer token")
	}
	v.print(documentYAML(view.fields))
	v.result(view)
	return nil
}

func (v *invocation) switchProfile(ctx context.Context, name, verb string) error {
	var view profileView
	if err := v.api.call(ctx, http.MethodPost, profilePath(name, verb), nil, &view); err != nil {
		return err
	}
	v.line("%s: %s", name, view.Status.State)
	if verb == "resume" {
		v.warnOfStatus(name, view.Status)
	}
	v.result(view)
	return nil
}

func (v *invocation) deleteProfile(ctx context.Context, name string, confirmed bool) error {
	if !confirmed {
		if !v.input.terminal {
			return usagef("deleting a profile also deletes its secrets, tokens and sessions; add --yes to confirm")
		}
		if err := v.api.get(ctx, profilePath(name, "status"), nil); err != nil {
			return err
		}
		answer, err := v.ask(ctx, fmt.Sprintf("Delete %s with its secrets, tokens and sessions, for good? [y/N] ", name))
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
			return errors.New("nothing was deleted")
		}
	}
	return v.remove(ctx, profilePath(name), name, "deleted")
}

func (v *invocation) checkProfile(ctx context.Context, name string) error {
	var findings page[gateway.Finding]
	if err := v.api.call(ctx, http.MethodPost, profilePath(name, "check"), nil, &findings); err != nil {
		return err
	}
	var failed []string
	for _, finding := range findings.Items {
		verdict := "ok"
		if !finding.OK {
			verdict, failed = "failed", append(failed, finding.Part)
		}
		v.line("%s: %s: %s", finding.Part, verdict, oneLine(finding.Detail))
	}
	if len(failed) > 0 {
		return &problem{Code: "check_failed", Detail: fmt.Sprintf("the check of %s failed for: %s", name, strings.Join(failed, ", ")), Items: findings.Items}
	}
	v.result(findings)
	return nil
}
