package cli

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"bulkhead/internal/app"
	"bulkhead/secrets"
)

func (v *invocation) dataVerbs() []*cobra.Command {
	return []*cobra.Command{
		v.newBackup(), v.newRestore(), v.newMigrate(), v.newExport(), v.newErase(),
		group(&cobra.Command{Use: "import", Short: "Bring profiles in", Example: "  bulkhead import hermes ~/.hermes\n  bulkhead import profile acme.export"},
			v.newImportHermes(), v.newImportStart(), v.newImportProfile()),
	}
}

func (v *invocation) newBackup() *cobra.Command {
	return &cobra.Command{
		Use: "backup FILE", Short: "Save the database and the workspaces, also while the server runs",
		Example: "  bulkhead backup monday.backup", Args: takes(1, 1),
		RunE: v.run(func(ctx context.Context, args []string) error {
			saved, err := v.saveArchive(ctx, apiPath("backup"), "", args[0])
			if err != nil {
				return err
			}
			saved.Note = "The master key and the admin token are not in it. Keep a copy of the master key elsewhere: a restore needs it for the secrets."
			v.line("Saved %d profiles and %d workspace files to %s.\n%s", saved.Rows["profiles"], saved.Files, args[0], saved.Note)
			v.result(saved)
			return nil
		}),
	}
}

// folderAlone is the configuration for a verb that works on the data itself.
func (v *invocation) folderAlone(verb, database string) (app.Config, error) {
	if v.api.folder == "" {
		return app.Config{}, usagef("%s works on a data folder whose server is stopped; give --data, not a URL", verb)
	}
	return app.Config{DataDir: v.api.folder, Database: secrets.NewValue(cmp.Or(database, v.terminal.Getenv("BULKHEAD_DATABASE"))), Getenv: v.terminal.Getenv}, nil
}

func (v *invocation) newRestore() *cobra.Command {
	cmd := &cobra.Command{
		Use: "restore FILE", Short: "Bring back a backup, with the server stopped",
		Example: "  BULKHEAD_MASTER_KEY_FILE=master.key bulkhead restore monday.backup --data /var/lib/bulkhead", Args: takes(1, 1),
	}
	var options app.RestoreOptions
	cmd.Flags().BoolVar(&options.Force, "force", false, "replace the data that is there, and keep a copy of it")
	cmd.Flags().BoolVar(&options.WithoutSecrets, "without-secrets", false, "leave the secrets out, if the backup's master key is lost")
	database := cmd.Flags().String("database", "", "a PostgreSQL `URL` to restore into (BULKHEAD_DATABASE)")
	cmd.RunE = v.run(func(ctx context.Context, args []string) error {
		config, err := v.folderAlone("restore", *database)
		if err != nil {
			return err
		}
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		done, err := app.Restore(ctx, config, v.withProgress(file), options)
		if err != nil {
			return err
		}
		v.line("Restored %d profiles and %d workspace files from the backup of %s.", done.Rows["profiles"], done.Files, timestamp(done.CreatedAt))
		if done.Replaced != "" {
			v.line("What was here before is in %s; delete it once all is well.", done.Replaced)
		}
		if done.ReplacedWorkspaces != "" {
			v.line("The workspaces from before stay on their volume, in %s; delete it once all is well.", done.ReplacedWorkspaces)
		}
		v.line("API tokens and pairings that were revoked since the backup work again; revoke them again.")
		if options.WithoutSecrets {
			v.line("The secrets were left out; `bulkhead status` names those to set again.")
		} else {
			v.line("Start the server with the same master key.")
		}
		v.result(done)
		return nil
	})
	return cmd
}

func (v *invocation) newMigrate() *cobra.Command {
	cmd := &cobra.Command{
		Use: "migrate", Short: "Move the data from SQLite to PostgreSQL and verify it, with the server stopped",
		Example: "  bulkhead migrate --database postgres://bulkhead@db/bulkhead", Args: takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
	}
	database := cmd.Flags().String("database", "", "the `URL` of an empty PostgreSQL database (BULKHEAD_DATABASE)")
	cmd.RunE = v.run(func(ctx context.Context, _ []string) error {
		config, err := v.folderAlone("migrate", *database)
		if err != nil {
			return err
		} else if config.Database.Reveal() == "" {
			return usagef("name the PostgreSQL database with --database or BULKHEAD_DATABASE")
		}
		moved, err := app.MoveToPostgres(ctx, config)
		if err != nil {
			return err
		}
		var rows int64
		for _, count := range moved.Rows {
			rows += count
		}
		key := "BULKHEAD_MASTER_KEY=KEY"
		if moved.KeyFile != "" {
			key = "BULKHEAD_MASTER_KEY_FILE=" + shellQuote(moved.KeyFile)
		}
		v.line("Copied and verified %d rows in %d tables. The SQLite file is now %s.", rows, len(moved.Rows), moved.SetAside)
		v.line("From now on the server must be given its master key:\n  %s %s --database URL", key, v.api.commandLine("serve"))
		v.result(moved)
		return nil
	})
	return cmd
}
