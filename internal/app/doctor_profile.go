package app

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"bulkhead/api"
	"bulkhead/gateway"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

func (a *App) examineProfile(ctx context.Context, timeout time.Duration) ([]api.Diagnosis, error) {
	scope, err := profiles.From(ctx)
	if err != nil {
		return nil, err
	}
	d, info := &doctor{App: a, timeout: timeout}, scope.Info()
	ctx, cancel := d.limited(ctx)
	defer cancel()
	if info.Rejected != "" {
		d.fail("settings", "the --config file's latest version was refused: "+info.Rejected, "correct the file, then send the server SIGHUP")
	}
	if info.Broken != "" {
		d.fail("settings", info.Broken, "correct its document, and run `bulkhead apply -f FILE`")
	}
	damaged, err := a.vault.Damaged(ctx)
	if err != nil {
		d.fail("secrets", err, "if the database is sound, the profile's own key is damaged: restore a backup")
		return d.found, nil
	}
	for _, name := range damaged {
		d.fail("secrets", name+" cannot be decrypted", fmt.Sprintf("run `bulkhead secret set %s %s`, or restore a backup", info.Name, name))
	}
	if info.Settings == nil || info.Settings.Template {
		return d.found, nil
	}
	status, err := a.gateway.Status(ctx)
	if err != nil {
		return nil, err
	}
	tried, err := a.gateway.Check(ctx, "")
	if err != nil {
		return nil, err
	}
	d.judgeTrials(info.Name, tried, status)
	d.judgeStatus(info.Name, status)
	d.checkOtherSecrets(ctx, info.Settings, status.Missing)
	return d.found, nil
}

func (d *doctor) judgeTrials(profile string, tried []gateway.Finding, status gateway.Status) {
	level := api.Failure
	if status.State == "paused" { // as an imported copy is, until it has been set up
		level = api.Warning
		d.warn("settings", "the profile is paused", "run `bulkhead profile resume "+profile+"` when it should answer")
	}
	for _, trial := range tried {
		switch bot := status.Channels[trial.Part]; {
		case trial.Part == "sandbox": // the server's own checks try it
		case !trial.OK:
			cause, fix := adviseOn(trial)
			d.report(trial.Part, level, cause, fix)
		case bot.State == "failed":
			d.fail(trial.Part, "its token works, but it hears nothing: "+bot.Reason, "remove that cause; `bulkhead status` shows when the bot is connected")
		case bot.State == "degraded":
			d.warn(trial.Part, "its token works, but it is in trouble: "+bot.Reason, "remove that cause if it lasts; the bot keeps trying")
		default:
			d.sound(trial.Part, "%s", trial.Detail)
		}
	}
}

func adviseOn(trial gateway.Finding) (cause, fix string) {
	if cause, command, unset := strings.Cut(trial.Detail, " is not set: "); unset {
		return cause + " is not set", command
	}
	switch part := trial.Part; {
	case part == "model", part == "transcription", strings.HasPrefix(part, "fallbacks"):
		fix = "check the base_url and the model's name under " + part + ", that the service is up and paid for, and its key, which `bulkhead secret set` replaces"
	case strings.HasPrefix(part, "mcp_servers."):
		fix = "check the url or command under " + part + ", its secrets, and that the server is running or installed"
	default:
		fix = "check that this host reaches channels." + part + ".api_url, and the bot's token, which `bulkhead secret set` replaces"
	}
	return trial.Detail, fix
}

func (d *doctor) judgeStatus(profile string, status gateway.Status) {
	for _, warning := range status.Warnings {
		if status.Sandbox.Reason == "" || !strings.Contains(warning, status.Sandbox.Reason) { // which the server's own checks tell
			d.warn("settings", warning, "change the profile's document as that says; `bulkhead profile show "+profile+"` prints it")
		}
	}
	for _, setting := range status.Inactive {
		d.warn("settings", setting+" has no effect", "remove it from the profile's document")
	}
	for _, program := range status.Installs {
		if program.Reason != "" {
			d.warn("installs", program.Name+": "+program.Reason, "check its address, checksum and token under installs")
		}
	}
	for _, platform := range slices.Sorted(maps.Keys(status.Channels)) {
		if status.Channels[platform].Undelivered > 0 {
			d.warn(platform, "replies are waiting to be delivered", "`bulkhead deliveries --help` says how to see why, and to send them again")
		}
	}
}

// checkOtherSecrets looks for those that no trial has missed.
func (d *doctor) checkOtherSecrets(ctx context.Context, s *profiles.Settings, missing []string) {
	names := slices.Concat(missing, s.PassSecrets)
	if slices.Contains(s.Toolsets, "web") {
		names = append(names, s.WebSearch.APIKeySecret)
	}
	if slices.Contains(s.Toolsets, "browser") && s.Browser.Provider == "browserbase" {
		names = append(names, s.Browser.APIKeySecret)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if name == "" || slices.ContainsFunc(d.found, func(f api.Diagnosis) bool { return strings.Contains(f.Detail, "secret "+name+" of ") }) {
			continue
		}
		if _, err := d.vault.Get(ctx, name); errors.Is(err, secrets.ErrNotSet) {
			cause, fix := adviseOn(gateway.Finding{Detail: err.Error()})
			d.warn("secrets", cause, fix)
		}
	}
}
