package gateway

import "bulkhead/profiles"

// hookAdmits is stillAdmits for a custom webhook's message.
func hookAdmits(*profiles.Settings, *message) bool { return false }
