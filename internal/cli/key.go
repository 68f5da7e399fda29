package cli

import (
	"context"

	"github.com/spf13/cobra"

	"bulkhead/internal/app"
	"bulkhead/secrets"
)

func (v *invocation) newKey() *cobra.Command {
	return group(&cobra.Command{Use: "key", Short: "Rotate the master key", Example: "  bulkhead key rotate"},
		&cobra.Command{
			Use: "rotate", Short: "Put the database under a new master key, while no server runs",
			Long: `Put the database under a new master key. Stop the server, and every other node, first.

A key in the data folder is replaced there. If the key is given in BULKHEAD_MASTER_KEY or
BULKHEAD_MASTER_KEY_FILE, give the new one in BULKHEAD_NEW_MASTER_KEY or BULKHEAD_NEW_MASTER_KEY_FILE.
If the command is cut short, run it again. Backups from before the rotation need the old key.`,
			Example: "  bulkhead key rotate\n  BULKHEAD_MASTER_KEY_FILE=old.key BULKHEAD_NEW_MASTER_KEY_FILE=new.key bulkhead key rotate",
			Args:    takes(0, 0), RunE: v.run(v.rotateKey),
		})
}

func (v *invocation) rotateKey(ctx context.Context, _ []string) error {
	if v.api.folder == "" {
		return usagef("a key is not rotated through a server; stop it, and run this on its machine with --data")
	}
	config := app.Config{DataDir: v.api.folder, Database: secrets.NewValue(v.terminal.Getenv("BULKHEAD_DATABASE")), Getenv: v.terminal.Getenv}
	rotation, err := app.RotateKey(ctx, config, func(step string) { v.line("done: %s", step) })
	if err != nil {
		return err
	}
	if rotation.KeyFile != "" {
		v.line("Keep a copy of the new key, %s.", rotation.KeyFile)
		v.line("Earlier backups need the old key. Move %s to where you keep those keys, or delete it with the last of those backups.", rotation.OldKeyFile)
	} else {
		v.line("Give every node the new key in BULKHEAD_MASTER_KEY or BULKHEAD_MASTER_KEY_FILE; one with only the old key is refused.")
		v.line("Earlier backups need the old key, so keep it as long as you keep them.")
	}
	for _, profile := range rotation.Damaged {
		v.warn("the data key of %s was damaged before the rotation; set its secrets again", profile)
	}
	v.result(rotation)
	return nil
}
