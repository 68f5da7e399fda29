package watchers

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"testing"

	"bulkhead/internal/store"
	"bulkhead/internal/store/storetest"
	"bulkhead/internal/tools/browser"
	"bulkhead/internal/workspace"
	"bulkhead/profiles"
)

func TestTheJanitorRefusesToStartFromAScopedContext(t *testing.T) {
	w := storetest.NewWorld(t, "")
	browsers, log := browser.New(browser.Options{DB: w.DB}), slog.New(slog.DiscardHandler)
	scoped := w.Profile("a", "")
	if _, err := StartJanitor(scoped, w.Registry, browsers, log); !errors.Is(err, errScopedJanitor) {
		t.Errorf("from a profile's scope: got %v", err)
	}
	w.Must(w.Registry.Delete(w.Ctx, "a"))
	if _, err := StartJanitor(scoped, w.Registry, browsers, log); !errors.Is(err, errScopedJanitor) {
		t.Errorf("from a deleted profile's scope: got %v", err)
	}
	janitor, err := StartJanitor(w.Ctx, w.Registry, browsers, log)
	w.Must(err)
	janitor.Stop()
}

func TestASessionsOwnerLeadsIntoItsProfileAndNoOther(t *testing.T) {
	w := storetest.NewWorld(t, "")
	scope, err := profiles.From(w.Profile("a", ""))
	w.Must(err)
	owner := scope.Reentry()
	if ctx, err := w.Registry.Reenter(w.Ctx, owner); err != nil || profiles.NameIn(ctx) != "a" {
		t.Errorf("from no scope: got %v", err)
	}
	if _, err := w.Registry.Reenter(w.Profile("b", ""), owner); !errors.Is(err, profiles.ErrOtherProfile) {
		t.Errorf("from another profile: got %v", err)
	}
	w.Must(w.Registry.Delete(w.Ctx, "a"))
	w.Profile("a", "")
	if _, err := w.Registry.Reenter(w.Ctx, owner); !errors.Is(err, profiles.ErrDeleted) {
		t.Errorf("into a namesake: got %v", err)
	}
}

func TestAJanitorThatCannotEnterFreesWhatIsLocalReportsAndBorrowsNoScope(t *testing.T) {
	w := storetest.NewWorld(t, "")
	folders := workspace.New(t.TempDir())
	browsers := browser.New(browser.Options{DB: w.DB, Folders: folders})
	leaveSession := func(ctx context.Context) (folder string) {
		w.Must(w.DB.Write(ctx, func(tx *store.Tx) error {
			_, err := tx.Exec(`INSERT INTO browser_sessions (profile_id, id, process, remote_id, api_url, key_secret, project_id) VALUES ($1, 'left', 'earlier', '', '', '', '')`)
			return err
		}))
		folder, err := folders.Kept(ctx, "browser/left")
		w.Must(err)
		return folder
	}
	owner := w.Profile("a", "")
	folder := leaveSession(owner)
	sessions, err := browsers.Adopt(owner)
	w.Must(err)
	w.Must(w.Registry.Delete(w.Ctx, "a")) // before there is a janitor to hear of it
	// A teardown in the namesake's scope would forget its record, which has the same id.
	namesakeFolder := leaveSession(w.Profile("a", ""))

	var log bytes.Buffer
	janitor, err := StartJanitor(w.Ctx, w.Registry, browsers, slog.New(slog.NewTextHandler(&log, nil)))
	w.Must(err)
	w.Must(janitor.Watch(sessions[0]))
	janitor.Stop()

	if _, err := os.Stat(folder); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the session's folder is left: %v", err)
	}
	for _, want := range []string{"level=ERROR", "freed only what is on this machine", "profile=a", profiles.ErrDeleted.Error()} {
		if !strings.Contains(log.String(), want) {
			t.Errorf("want %q in the log: %s", want, &log)
		}
	}
	untidy, err := browsers.Untidy(w.Ctx)
	w.Must(err)
	if _, err := os.Stat(namesakeFolder); err != nil || len(untidy) != 1 {
		t.Errorf("the namesake was touched: its folder gives %v, and records are left in %q", err, untidy)
	}
}
