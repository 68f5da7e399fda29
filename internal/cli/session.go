package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"bulkhead/internal/approvals"
	"bulkhead/internal/llm"
	"bulkhead/internal/sessions"
	"bulkhead/internal/tokens"
)

func (v *invocation) newSession() *cobra.Command {
	const naming = ". SESSION is a name or an id from `bulkhead session list`."
	return group(&cobra.Command{Use: "session", Short: "List, read and delete conversations", Example: "  bulkhead session list acme\n  bulkhead session show acme cli"},
		&cobra.Command{
			Use: "list PROFILE", Short: "List a profile's sessions, the latest first", Example: "  bulkhead session list acme",
			Args: takes(1, 1), ValidArgsFunction: v.completeProfile, RunE: v.run(v.listSessions),
		},
		&cobra.Command{
			Use: "show PROFILE SESSION", Short: "Print a session's transcript", Long: "Print a session's transcript" + naming, Example: "  bulkhead session show acme cli",
			Args: takes(2, 2), ValidArgsFunction: v.completeProfile, RunE: v.run(v.showSession),
		},
		&cobra.Command{
			Use: "delete PROFILE SESSION", Short: "Delete a session", Long: "Delete a session with its transcript" + naming, Example: "  bulkhead session delete acme cli",
			Args: takes(2, 2), ValidArgsFunction: v.completeProfile,
			RunE: v.run(func(ctx context.Context, args []string) error {
				path, _, err := v.api.findSession(ctx, args[0], args[1])
				if err != nil {
					return err
				}
				return v.remove(ctx, path, args[1], "deleted")
			}),
		})
}

func (v *invocation) listSessions(ctx context.Context, args []string) error {
	found, err := list[sessions.Session](ctx, v.api, profilePath(args[0], "sessions"), 0)
	if err != nil {
		return err
	}
	slices.SortStableFunc(found.Items, func(a, b sessions.Session) int { return b.UpdatedAt.Compare(a.UpdatedAt) })
	printTable(v.printer, found.Items, "There is no session yet.", "ID\tREALM\tEVENTS\tUPDATED\tNAME", func(s sessions.Session) []string {
		return []string{s.ID, s.Realm, number(s.LastSeq), timestamp(s.UpdatedAt), s.Name}
	})
	v.result(found)
	return nil
}

// findSession returns the paths of a session and of its transcript. Names repeat between realms,
// so an id wins, and then the name as `bulkhead chat` uses it.
func (c *client) findSession(ctx context.Context, profile, given string) (session, transcript string, err error) {
	info, err := c.server(ctx)
	if err != nil {
		return "", "", err
	}
	all, err := list[sessions.Session](ctx, c, profilePath(profile, "sessions"), 0)
	if err != nil {
		return "", "", err
	}
	found := slices.DeleteFunc(all.Items, func(s sessions.Session) bool { return s.ID != given && s.Name != given })
	if i := slices.IndexFunc(found, func(s sessions.Session) bool { return s.ID == given }); i >= 0 {
		found = found[i : i+1]
	} else if i := slices.IndexFunc(found, func(s sessions.Session) bool { return s.Realm == ownersRealm }); i >= 0 {
		found = found[i : i+1]
	}
	switch {
	case len(found) == 0:
		return "", "", &problem{Status: http.StatusNotFound, Code: "session_not_found", Detail: fmt.Sprintf("%s has no session %q; see `bulkhead session list %[1]s`", profile, given)}
	case len(found) > 1:
		return "", "", fmt.Errorf("%d sessions are named %q; give the id, from `bulkhead session list %s`", len(found), given, profile)
	case info.Token.Role == tokens.Chat:
		session = profilePath(profile, "sessions", found[0].Name)
		return session, session + "/messages", nil
	}
	session = profilePath(profile, "transcripts", found[0].ID)
	return session, session, nil
}

func (v *invocation) showSession(ctx context.Context, args []string) error {
	_, path, err := v.api.findSession(ctx, args[0], args[1])
	if err != nil {
		return err
	}
	return v.printTranscript(ctx, path)
}

func (v *invocation) printTranscript(ctx context.Context, path string) error {
	found, err := list[json.RawMessage](ctx, v.api, path, 0)
	if err != nil {
		return err
	}
	for _, raw := range found.Items {
		var item transcriptItem
		if err := json.Unmarshal(raw, &item); err != nil {
			return fmt.Errorf("cannot read the server's transcript: %w", err)
		}
		v.printItem(item)
	}
	v.result(found)
	return nil
}

type transcriptItem struct {
	Role, Text, Tool, Approval string
	At                         time.Time
	Failed, Undone             bool
	Calls                      []llm.Call
	Files                      []attachment
	Reasons                    []string
}

func (v *invocation) printItem(item transcriptItem) {
	heading := item.Role + " " + item.Tool + " " + item.Approval
	if item.Failed {
		heading += " (failed)"
	}
	if item.Undone {
		heading += " (undone)"
	}
	v.line("%s  %s", timestamp(item.At), oneLine(heading))
	if item.Role == string(sessions.Asked) {
		item.Text = approvals.Show(item.Text) + approvals.Explain(item.Reasons)
	}
	for line := range strings.Lines(item.Text) { // indented, so that no text passes for a heading
		v.line("  %s", strings.TrimSuffix(line, "\n"))
	}
	for _, call := range item.Calls {
		v.line("  %s", describeCall(call))
	}
	for _, file := range item.Files {
		v.line("  %s", file.describe())
	}
}

// describeCall shows a lone text argument, such as a command or a path, without its JSON.
func describeCall(call llm.Call) string {
	var lone map[string]string
	if json.Unmarshal([]byte(call.Arguments), &lone) == nil && len(lone) == 1 {
		for _, value := range lone {
			call.Arguments = value
		}
	}
	return "[" + brief(call.Name+" "+call.Arguments, 100) + "]"
}
