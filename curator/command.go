package curator

import (
	"context"
	"fmt"
	"strings"

	"bulkhead/internal/audit"
	"bulkhead/internal/fault"
	"bulkhead/internal/runs"
	"bulkhead/internal/skills"
	"bulkhead/profiles"
)

const (
	inChat        = "/curator %s %s"
	maxDiffInChat = 12000
	usage         = "`/curator` shows the state of the skills.\n`/curator run` starts a run, and `/curator run dry` one that changes nothing.\n" +
		"`/curator report` shows the last run with its diffs, and `/curator report ID` another.\n" +
		"`/curator accept ID`, `reject ID` and `undo ID` decide on a run's changes; `accept ID NAME` takes only one skill's, and `undo ID force` goes over later ones.\n" +
		"`/curator pin NAME`, and likewise `unpin`, `adopt` and `restore`, take a skill."
)

// Command returns /curator.
func (c *Curator) Command() runs.Command {
	return runs.Command{Name: "curator", Help: "Review, pin and restore skills (owners)", Run: c.obey}
}

func (c *Curator) obey(ctx context.Context, request runs.Request) (string, error) {
	scope, err := profiles.From(ctx)
	if err != nil {
		return "", err
	}
	person := scope.Run().Person
	entry := audit.Entry{Actor: person.ID, Action: "curator.command", ProfileID: scope.ID(), Profile: scope.Name()}
	if person.Role != profiles.Owner {
		entry.Code = "forbidden"
		c.options.Audit.Refuse(ctx, person.ID, entry)
		return "", fault.New(fault.Forbidden, entry.Code, "/curator is for owners")
	}
	words := append(strings.Fields(strings.ToLower(strings.ReplaceAll(request.Arguments, "`", ""))), "", "", "")
	verb, target := words[0], words[1]
	switch verb {
	case "", "status":
		return c.showOverview(ctx)
	case "report":
		return c.showReport(ctx, target)
	}
	action, change := c.changeFor(ctx, verb, target, strings.TrimSpace(strings.Join(words[2:], " ")))
	if change == nil {
		return usage, nil
	}
	if entry.Action, entry.Outcome = action, audit.Started; skills.ValidName(target) {
		entry.Target = target
	}
	if err := c.options.Audit.Record(ctx, &entry); err != nil {
		return "", err
	}
	text, err := change()
	if entry.Outcome = audit.Done; fault.As(err) != nil {
		entry.Outcome, entry.Code = audit.Refused, fault.As(err).Code
	} else if err != nil {
		entry.Outcome = audit.Failed
	}
	c.options.Audit.Finish(ctx, &entry)
	return text, err
}

// changeFor returns nil for words that it does not know, so that a mistyped "dry" starts nothing.
func (c *Curator) changeFor(ctx context.Context, verb, target, option string) (action string, change func() (string, error)) {
	describe := func(run Curation, err error) (string, error) { return run.Describe(inChat), err }
	library := c.options.Skills
	switch {
	case verb == "run" && option == "" && (target == "" || target == "dry" || target == "--dry-run"):
		return "curator.run", func() (string, error) { return describe(c.Start(ctx, target != "")) }
	case target == "":
	case verb == "undo" && (option == "" || option == "force"):
		return "curator.undo", func() (string, error) { return describe(c.Undo(ctx, target, option != "")) }
	case verb == "accept":
		return "curator.accept", func() (string, error) { return describe(c.Accept(ctx, target, strings.Fields(option)...)) }
	case option != "":
	case verb == "reject":
		return "curator.reject", func() (string, error) { return describe(c.Reject(ctx, target)) }
	case verb == "pin" || verb == "unpin":
		return "skill." + verb, func() (string, error) {
			_, err := library.Pin(ctx, target, verb == "pin")
			return "`" + target + "` is " + verb + "ned.", err
		}
	case verb == "adopt":
		return "skill.adopt", func() (string, error) {
			_, err := library.Adopt(ctx, target)
			return "`" + target + "` is handed over to the curator.", err
		}
	case verb == "restore":
		return "skill.restore", func() (string, error) {
			_, err := library.Restore(ctx, target, 0)
			return "`" + target + "` is active.", err
		}
	}
	return "", nil
}

func (c *Curator) showOverview(ctx context.Context) (string, error) {
	o, err := c.Overview(ctx)
	if err != nil {
		return "", err
	}
	groups := map[string][]string{}
	for _, skill := range o.Skills {
		if skill.Protected != "" {
			skill.State = "left alone"
		}
		groups[skill.State] = append(groups[skill.State], skill.Name)
	}
	lines := []string{"- Review: " + o.Review}
	if !o.NextRunAt.IsZero() {
		lines = append(lines, "- Next run: not before "+o.NextRunAt.UTC().Format("2 January 2006, 15:04 MST"))
	}
	for _, group := range []string{skills.Active, skills.Stale, "left alone"} {
		if len(groups[group]) > 0 {
			lines = append(lines, "- Skills "+group+": "+quoted(groups[group]))
		}
	}
	if len(o.Proposals) > 0 {
		lines = append(lines, "- Proposals that wait for you: "+quoted(o.Proposals))
	}
	return strings.Join(lines, "\n") + "\n\n`/curator help` says what you can do.", nil
}

func (c *Curator) showReport(ctx context.Context, id string) (string, error) {
	if id == "" {
		last, err := c.List(ctx, 0, 1)
		if err != nil || len(last) == 0 {
			return "The curator has not run yet.", err
		}
		id = last[0].ID
	}
	run, err := c.Get(ctx, id)
	if err != nil {
		return "", err
	}
	detail := run.Summary + "\n\n"
	for _, change := range run.Changes {
		detail += change.Diff
	}
	text, fence := run.Describe(inChat), "```"
	if detail = strings.TrimSpace(detail); detail == "" {
		return text, nil
	}
	shown := fmt.Sprintf("%.*s", maxDiffInChat, detail)
	for strings.Contains(shown, fence) {
		fence += fence
	}
	if text += "\n\n" + fence + "\n" + shown + "\n" + fence; shown != detail {
		text += "\n\nThat is only the start. `bulkhead curator report " + profiles.NameIn(ctx) + " " + id + "` prints it all."
	}
	return text, nil
}
