package cli

import (
	"context"
	"errors"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

// group makes cmd a parent that does nothing by itself.
func group(cmd *cobra.Command, verbs ...*cobra.Command) *cobra.Command {
	cmd.Args, cmd.RunE, cmd.SuggestionsMinimumDistance = needVerb, needVerb, 2
	cmd.AddCommand(verbs...)
	return cmd
}

func needVerb(cmd *cobra.Command, args []string) error {
	var names []string
	for _, verb := range cmd.Commands() {
		if verb.IsAvailableCommand() {
			names = append(names, verb.Name())
		}
	}
	if len(args) == 0 && !cmd.HasParent() {
		return usagef("a verb is needed; `bulkhead init` sets up a first profile, and `bulkhead serve` runs the server")
	}
	if len(args) == 0 {
		return usagef("a verb is needed: %s", strings.Join(names, ", "))
	}
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return usagef("unknown verb %q; did you mean %s?", args[0], strings.Join(near, " or "))
	}
	return usagef("unknown verb %q; there are %s", args[0], strings.Join(names, ", "))
}

// takes checks the number of arguments. It never repeats one, which may be a secret.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		usage := cmd.Parent().CommandPath() + " " + cmd.Use
		switch {
		case len(args) < least:
			return usagef("an argument is missing: %s", usage)
		case len(args) > most:
			return usagef("too many arguments (put a text of several words in quotes): %s", usage)
		case slices.Contains(args, ""):
			return usagef("an argument is empty: %s", usage)
		}
		return nil
	}
}

// run makes a client verb. A signal ends its context, and the data folder is released however it ends.
func (v *invocation) run(verb func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := v.api.chooseTarget(cmd.Flags()); err != nil {
			return err
		}
		signal.Ignore(syscall.SIGPIPE) // or a closed pipe would end the process before the release
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		err := verb(ctx, args)
		return errors.Join(err, v.api.close())
	}
}

// profileVerb makes a verb whose first argument is a profile. The example is what follows "bulkhead".
func (v *invocation) profileVerb(use, short, example string, arguments int, run func(context.Context, []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Example: "  bulkhead " + example, Args: takes(arguments, arguments), ValidArgsFunction: v.completeProfile, RunE: v.run(run)}
}

// remove deletes what is at path, and reports that name is now done, such as "revoked".
func (v *invocation) remove(ctx context.Context, path, name, done string) error {
	if err := v.api.call(ctx, http.MethodDelete, path, nil, nil); err != nil {
		return err
	}
	v.line("%s: %s", name, done)
	v.result(map[string]string{done: name})
	return nil
}
