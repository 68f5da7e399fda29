// Package canary runs two profiles at once with marker secrets, and searches all that the server
// sends, answers, logs and stores for them. A feature joins by adding a function to features.
package canary

import (
	"os"
	"testing"

	"bulkhead/internal/e2e"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

// features run in order on one server. Each uses its feature in both profiles, and checks that it
// ran. What the fakes receive is searched without more ado; hand any other output to rig.observe.
func features() []func(*rig) {
	return []func(*rig){
		converse,
		remember,
		quoteEachKindOfKey,
		escapeKeyInToolArguments,
		rotateKeyDuringTurns,
		pasteOwnSecrets,
		quoteTokenInTelegramErrors,
		useOtherWaysIn,
		useFiles,
		useTerminal,
		approve,
		useMCP,
		useInstalls,
		searchSessionsAndTheWeb,
		useSkills,
		curate,
		workInTheBackground,
		useBrowser,
		checkProfiles,
		restart,
		converse,
	}
}

func TestNoMarkerLeavesItsPlace(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		r := newRig(t, s)
		for _, feature := range features() {
			feature(r)
		}
		for _, leak := range search(r.markers, r.collect()) {
			t.Error(leak)
		}
	})
}
