package curator

import "bulkhead/internal/store"

// heldYears puts the start of a held profile's interval out of reach.
const heldYears = 100

// Hold keeps the curator from running by itself in a profile, until Release.
func Hold(tx *store.Tx) error { return markRun(tx, now().AddDate(heldYears, 0, 0)) }

// Release begins a held profile's first interval.
func Release(tx *store.Tx) error {
	_, err := tx.Exec(`UPDATE curator_schedules SET last_run_at = $2 WHERE profile_id = $1 AND last_run_at > $2`, now())
	return err
}
