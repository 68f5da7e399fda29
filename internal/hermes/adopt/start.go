package adopt

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"bulkhead/curator"
	"bulkhead/internal/fault"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// Platforms are those whose bots can be imported.
func Platforms() []string { return []string{"telegram", "discord", "slack"} }

// TokenName is the secret that holds the token of an imported bot.
func TokenName(platform string) string { return strings.ToUpper(platform) + "_BOT_TOKEN" }

// ImportStart says what a start did in one profile.
type ImportStart struct {
	Bots    []string `json:"bots,omitempty"`
	Jobs    int      `json:"jobs"`
	Refused []string `json:"refused,omitempty"`
}

// Start starts the bots, jobs and curator that an import holds back in ctx's profile. Each job goes on from its next time.
func (im *Importer) Start(ctx context.Context) (done ImportStart, err error) {
	scope, err := profiles.From(ctx)
	if err != nil {
		return done, err
	}
	if stage, err := stateOf(im.DB.Read(ctx), kindStage, ""); err != nil {
		return done, err
	} else if stage == "" || stage == arriving {
		return done, fault.New(fault.Conflict, "not_imported", "profile %s was not imported, or its import was cut short; run `bulkhead import hermes DIR` first", scope.Name())
	}
	for _, platform := range Platforms() {
		changed, err := im.startBot(ctx, scope.Info(), platform)
		if problems, refused := errors.AsType[profiles.Problems](err); refused {
			done.Refused = append(done.Refused, "the "+platform+" bot stays paused: "+problems[0].Message)
		} else if err != nil {
			return done, err
		} else if changed {
			done.Bots = append(done.Bots, platform)
		}
	}
	stage := started
	if len(done.Refused) > 0 {
		stage = held
	}
	if err := im.startJobs(ctx, &done); err != nil {
		return done, err
	}
	if err := im.DB.Write(ctx, func(tx *store.Tx) error {
		if err := curator.Release(tx); err != nil {
			return err
		}
		return setState(tx, kindStage, "", stage)
	}); err != nil {
		return done, err
	}
	im.Skills.CallCurator(ctx)
	im.Gateway.Reconcile(ctx)
	return done, nil
}

// startBot names the bot's real token in the document, whatever else has changed there.
func (im *Importer) startBot(ctx context.Context, info *profiles.Info, platform string) (changed bool, err error) {
	var document map[string]any
	decoder := json.NewDecoder(bytes.NewReader(info.Document))
	decoder.UseNumber()
	if err := decoder.Decode(&document); err != nil {
		return false, err
	}
	channels, _ := document["channels"].(map[string]any)
	bot, _ := channels[platform].(map[string]any)
	if bot["token_secret"] != profiles.HeldToken {
		return false, nil
	}
	bot["token_secret"] = TokenName(platform)
	data, err := json.Marshal(document)
	if err == nil {
		_, err = im.Profiles.Put(ctx, info.Name, data)
	}
	return err == nil, err
}

func (im *Importer) startJobs(ctx context.Context, done *ImportStart) error {
	waiting, err := store.Column[string](im.DB.Read(ctx), `SELECT name FROM imported_items WHERE profile_id = $1 AND kind = $2 AND state = $3 ORDER BY name`, Jobs, held)
	if err != nil {
		return err
	}
	desk, err := im.Jobs.Desk(ctx)
	if err != nil {
		return err
	}
	for _, id := range waiting {
		_, err := desk.Resume(ctx, id)
		switch refusal := fault.As(err); {
		case err == nil:
			done.Jobs++
		case refusal == nil || refusal.Kind == fault.Unavailable:
			return err
		case refusal.Kind != fault.NotFound:
			done.Refused = append(done.Refused, fmt.Sprintf("the job %s stays paused: %s", id, refusal.Message))
		}
		if err := im.DB.Write(ctx, func(tx *store.Tx) error { return setState(tx, Jobs, id, started) }); err != nil {
			return err
		}
	}
	return nil
}
