package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"bulkhead/internal/dotenv"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

// Far above what the server stores, which says its own limit.
const maxValueInput = 512 << 10

const valueOnStdin = "the value is read from standard input, and is never an argument, where the shell's history and other users would see it"

func (v *invocation) newSecret() *cobra.Command {
	set := v.secretVerb(&cobra.Command{
		Use: "set {PROFILE | --shared} NAME", Short: "Set or rotate a secret, with its value on standard input",
		Long: `Set or rotate a secret. On a terminal, one line is asked for and hidden. Otherwise the value is
all of standard input, less a byte-order mark and one final line ending.`,
		Example: "  bulkhead secret set acme OPENAI_API_KEY\n  bulkhead secret set --shared TEAM_KEY < key.txt",
	}, 1, v.setSecret)
	count := set.Args
	set.Args = func(cmd *cobra.Command, args []string) error {
		if count(cmd, args) != nil {
			return usagef("use `bulkhead secret %s`; %s", cmd.Use, valueOnStdin)
		}
		return nil
	}
	// The usual message would repeat a value that starts with a dash.
	set.SetFlagErrorFunc(func(*cobra.Command, error) error {
		return usagef("a flag is unknown or lacks its value; %s", valueOnStdin)
	})
	return group(&cobra.Command{Use: "secret", Short: "Set, list, import and delete secrets", Example: "  bulkhead secret set acme OPENAI_API_KEY\n  bulkhead secret import acme .env"},
		set,
		v.secretVerb(&cobra.Command{
			Use: "list {PROFILE | --shared}", Short: "List the names of stored secrets; nothing shows a value",
			Example: "  bulkhead secret list acme\n  bulkhead secret list --shared",
		}, 0, v.listSecrets),
		v.secretVerb(&cobra.Command{
			Use: "delete {PROFILE | --shared} NAME", Short: "Delete a secret",
			Example: "  bulkhead secret delete acme OLD_KEY\n  bulkhead secret delete --shared TEAM_KEY",
		}, 1, func(ctx context.Context, profile string, names []string) error {
			return v.remove(ctx, secretsPath(profile, names...), names[0], "deleted")
		}),
		&cobra.Command{
			Use: "import PROFILE FILE", Short: "Set every secret of a .env file, or none; - is standard input",
			Example: "  bulkhead secret import acme .env",
			Args:    takes(2, 2), RunE: v.run(v.importSecrets),
			ValidArgsFunction: func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
				if len(args) == 1 {
					return nil, cobra.ShellCompDirectiveDefault
				}
				return v.completeProfile(cmd, args, prefix)
			},
		})
}

// secretVerb completes a verb that takes a profile or --shared, and then so many names. The profile of a shared secret is "".
func (v *invocation) secretVerb(cmd *cobra.Command, names int, run func(ctx context.Context, profile string, names []string) error) *cobra.Command {
	shared := cmd.Flags().Bool("shared", false, "the shared secrets, which a profile reads only through secret_sources")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if *shared {
			return takes(names, names)(cmd, args)
		}
		return takes(names+1, names+1)(cmd, args)
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if *shared {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return v.completeProfile(cmd, args, prefix)
	}
	cmd.RunE = v.run(func(ctx context.Context, args []string) error {
		if *shared {
			return run(ctx, "", args)
		}
		return run(ctx, args[0], args[1:])
	})
	return cmd
}

func secretsPath(profile string, name ...string) string {
	rest := append([]string{"secrets"}, name...)
	if profile == "" {
		return apiPath(rest...)
	}
	return profilePath(profile, rest...)
}

func (v *invocation) setSecret(ctx context.Context, profile string, names []string) error {
	name := names[0]
	// Either may be a misplaced value, which must reach neither the screen nor the audit log.
	if profile != "" && !profiles.ValidName(profile) {
		return usagef("the first argument is a profile's name, in lower case; %s", valueOnStdin)
	}
	if !profiles.ValidSecretName(name) {
		return usagef("a secret's name has only letters, digits and underscores, and does not start with a digit; %s", valueOnStdin)
	}
	value, err := v.readValue(ctx, name)
	if err != nil {
		return err
	}
	if err := v.api.putSecret(ctx, profile, name, value); err != nil {
		return err
	}
	v.line("%s: set", name)
	v.warnOfOverridden(ctx, profile, name)
	v.result(map[string]string{"set": name})
	return nil
}

// warnOfOverridden keeps someone who rotates a leaked key from believing that it is done.
func (v *invocation) warnOfOverridden(ctx context.Context, profile string, names ...string) {
	stored, err := list[secrets.Listing](ctx, v.api, secretsPath(profile), 0)
	if err != nil {
		v.warn("cannot tell whether a grant wins over what was set: %v", err)
	}
	for _, secret := range stored.Items {
		if secret.Overridden && slices.Contains(names, secret.Name) {
			v.warn("%s is stored but not used, because secret_sources grants a value of that name; change that source, or remove the grant", secret.Name)
		}
	}
}

func (v *invocation) readValue(ctx context.Context, name string) (string, error) {
	if v.input.terminal {
		return v.askHidden(ctx, "Value of "+name+" (one line, hidden): ")
	}
	data, err := v.input.readFile(ctx, "-", maxValueInput)
	value, endsLine := strings.CutSuffix(strings.TrimPrefix(string(data), byteOrderMark), "\n")
	if endsLine {
		value = strings.TrimSuffix(value, "\r")
	}
	return value, err
}

func (c *client) putSecret(ctx context.Context, profile, name, value string) error {
	switch {
	case value == "":
		return errors.New("the value is empty, so nothing was set; `bulkhead secret delete` removes a secret")
	case strings.HasPrefix(value, "\xff\xfe") || strings.HasPrefix(value, "\xfe\xff"):
		return errors.New("the value is UTF-16; save it as UTF-8")
	case !utf8.ValidString(value): // JSON would change it in silence
		return errors.New("the value is not valid UTF-8; save it as UTF-8, or encode binary data as base64")
	}
	return c.call(ctx, http.MethodPut, secretsPath(profile, name), map[string]string{"value": value}, nil)
}

func (v *invocation) listSecrets(ctx context.Context, profile string, _ []string) error {
	return showList(ctx, v, secretsPath(profile), 0, "No secret is stored.", "NAME\tUPDATED", func(s secrets.Listing) []string { return []string{s.Name, timestamp(s.UpdatedAt)} })
}

func (v *invocation) importSecrets(ctx context.Context, args []string) error {
	profile, file := args[0], args[1]
	data, err := v.input.readFile(ctx, file, dotenv.MaxBytes)
	if err != nil {
		return err
	}
	if len(data) == 0 {
		return fmt.Errorf("%s is empty; it should have lines of NAME=value", fileLabel(file))
	}
	var answer struct {
		Imported []string `json:"imported"`
		Warnings []string `json:"warnings"`
	}
	err = v.api.call(ctx, http.MethodPost, secretsPath(profile), data, &answer)
	if statusOf(err) == http.StatusUnprocessableEntity {
		return fmt.Errorf("%s: %w; nothing was imported", fileLabel(file), err)
	}
	if err != nil {
		return err
	}
	for _, name := range answer.Imported {
		v.line("%s: set", name)
	}
	v.warnOfOverridden(ctx, profile, answer.Imported...)
	for _, warning := range answer.Warnings {
		v.warn("%s: %s", fileLabel(file), warning)
	}
	if len(answer.Imported) == 0 {
		v.warn("%s has no secret to import", fileLabel(file))
	}
	v.result(answer)
	return nil
}
