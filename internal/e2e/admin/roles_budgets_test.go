package admin_test

func budgetRoutes() map[string]access {
	return map[string]access{
		"POST /api/v1/profiles/{p}/top-ups":   {"owner", 422, `{"tokens": 1000}`}, // the profile has no cap
		"GET /api/v1/profiles/{p}/allowances": {"viewer owner", 200, ""},
	}
}
