package cli

import (
	"fmt"
	"path/filepath"

	"bulkhead/internal/app"
)

func (f *serveFlags) showDemo(server *app.App, t Terminal) error {
	names, err := server.AddDemoProfiles()
	if err != nil {
		return err
	}
	data := ""
	if usual, _ := t.dataDir(""); usual != f.DataDir {
		data = " --data " + shellQuote(f.DataDir)
	}
	token := "$(cat " + shellQuote(filepath.Join(f.DataDir, app.AdminTokenFile)) + ")"
	if file := t.Getenv("BULKHEAD_ADMIN_TOKEN_FILE"); file != "" {
		token = "$(cat " + shellQuote(file) + ")"
	} else if t.Getenv("BULKHEAD_ADMIN_TOKEN") != "" {
		token = "$BULKHEAD_ADMIN_TOKEN"
	}
	fmt.Fprintf(t.Out, `
The demo profiles %[1]s and %[2]s use the offline echo model. In another terminal:

  %[3]s chat%[4]s %[1]s "Hello"
  %[3]s chat%[4]s %[2]s

  curl -H "Authorization: Bearer %[5]s" -d '{"text": "Hello"}' \
    '%[6]s/api/v1/profiles/%[1]s/sessions/demo/messages?wait=true'

For a real model and a Telegram bot:

  %[3]s init%[4]s

`, names[0], names[1], program(), data, token, server.URL())
	return nil
}
