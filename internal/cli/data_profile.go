package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"bulkhead/internal/backup"
	"bulkhead/internal/textfile"
)

// secretFlags say what becomes of a profile's secrets in a file.
type secretFlags struct {
	without bool
	file    string
}

func (f *secretFlags) declare(cmd *cobra.Command, passphrase string) {
	cmd.Flags().BoolVar(&f.without, "without-secrets", false, "leave the secrets out")
	cmd.Flags().StringVar(&f.file, "passphrase-file", "", passphrase)
}

func (f *secretFlags) passphrase() (string, error) {
	if f.file == "" {
		return "", nil
	} else if f.without {
		return "", usagef("give --passphrase-file or --without-secrets, not both")
	}
	data, err := os.ReadFile(f.file)
	if err != nil {
		return "", err
	}
	text, err := textfile.Decode(data)
	if text = strings.TrimSpace(text); err != nil || text == "" || strings.ContainsFunc(text, unicode.IsControl) {
		return "", fmt.Errorf("%s should hold the passphrase, on one line", f.file)
	}
	return text, nil
}

func (v *invocation) newExport() *cobra.Command {
	cmd := &cobra.Command{
		Use: "export PROFILE FILE", Short: "Save one profile with all that it keeps",
		Example: "  bulkhead export acme acme.export --passphrase-file phrase.txt", Args: takes(2, 2),
	}
	var flags secretFlags
	flags.declare(cmd, "a `file` with a passphrase to protect the secrets, in place of the master key")
	cmd.RunE = v.run(func(ctx context.Context, args []string) error {
		passphrase, err := flags.passphrase()
		if err != nil {
			return err
		}
		saved, err := v.saveArchive(ctx, profilePath(args[0], "export")+"?without_secrets="+strconv.FormatBool(flags.without), passphrase, args[1])
		if err != nil {
			return err
		}
		saved.Note = "Its secrets are encrypted under the master key, which is not in the file."
		if flags.without {
			saved.Note = "Its secrets are left out."
		} else if passphrase != "" {
			saved.Note = "Its secrets are encrypted under the passphrase."
		}
		v.line("Saved %s with %d sessions and %d workspace files to %s.\n%s", args[0], saved.Rows["sessions"], saved.Files, args[1], saved.Note)
		v.result(saved)
		return nil
	})
	return cmd
}

func (v *invocation) newImportProfile() *cobra.Command {
	cmd := &cobra.Command{
		Use: "profile FILE", Short: "Add a paused copy of a profile from an export or a backup",
		Example: "  bulkhead import profile acme.export\n  bulkhead import profile monday.backup --profile acme --as acme-monday", Args: takes(1, 1),
	}
	var flags secretFlags
	flags.declare(cmd, "a `file` with the export's passphrase, or with the master key of the server that wrote it")
	profile := cmd.Flags().String("profile", "", "the `name` of the profile to take from a backup")
	as := cmd.Flags().String("as", "", "a `name` for the copy")
	grants := cmd.Flags().Bool("keep-grants", false, "keep secret_sources, routes, allow_private and sandbox: none; only for a file that you trust")
	cmd.RunE = v.run(func(ctx context.Context, args []string) error {
		passphrase, err := flags.passphrase()
		if err != nil {
			return err
		}
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		query := url.Values{"profile": {*profile}, "as": {*as}, "keep_grants": {strconv.FormatBool(*grants)}, "without_secrets": {strconv.FormatBool(flags.without)}}
		v.api.create = true
		body, err := v.api.stream(ctx, http.MethodPost, apiPath("import")+"?"+query.Encode(), passphrase, v.withProgress(file))
		if err != nil {
			return err
		}
		defer body.Close()
		var done backup.Imported
		if err := json.NewDecoder(body).Decode(&done); err != nil {
			return v.api.unreachable(ctx, err)
		}
		if len(done.Grants) > 0 {
			v.warn("these settings reach beyond the profile and were left out: %s; apply them again, or import with --keep-grants", strings.Join(done.Grants, ", "))
		}
		for _, name := range done.Secrets {
			v.warn("%s was left out, since that bot belongs to a profile here; set one with `bulkhead secret set %s %[1]s`", name, done.Name)
		}
		v.line("%s: imported, with its bots and jobs paused. Start it with:\n  %s", done.Name, v.api.commandLine("profile resume "+done.Name))
		v.result(done)
		return nil
	})
	return cmd
}

func (v *invocation) newErase() *cobra.Command {
	cmd := &cobra.Command{
		Use: "erase PROFILE", Short: "Delete a profile, and its traces on boards, in the audit log and on disk",
		Example: "  bulkhead erase acme --yes", Args: takes(1, 1), ValidArgsFunction: v.completeProfile,
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask; needed without a terminal")
	cmd.RunE = v.run(func(ctx context.Context, args []string) error {
		if !*yes {
			if !v.input.terminal {
				return usagef("erasing a profile cannot be undone; add --yes to confirm")
			}
			answer, err := v.ask(ctx, "Erase the profile for good? Type its name: ")
			if err != nil && !errors.Is(err, io.EOF) {
				return err
			} else if strings.TrimSpace(answer) != args[0] {
				return errors.New("nothing was erased")
			}
		}
		if err := v.api.call(ctx, http.MethodPost, profilePath(args[0], "erase"), nil, nil); err != nil {
			return err
		}
		v.line("%s: erased. The audit log keeps an entry that says so. Backups, exports and data that a restore or a move set aside still hold it.", args[0])
		v.result(map[string]string{"erased": args[0]})
		return nil
	})
	return cmd
}
