package admin_test

func setUpRoutes() map[string]access {
	const p = "/api/v1/profiles/{p}"
	return map[string]access{
		"GET /api/v1/set-up":                   {"", 200, ""},
		"POST /api/v1/profiles":                {"", 201, `{"name": "newcomer", "model": {"provider": "echo"}}`},
		"PUT " + p + "/bots/{platform}":        {"", 204, `{"api_url": "http://127.0.0.1:1"}`}, // it has no token, and so calls nothing
		"POST " + p + "/bots/{platform}/check": {"", 409, `{"secrets": {}}`},
		"DELETE " + p + "/bots/{platform}":     {"", 204, ""},
		"GET /api/v1/overview":                 {"viewer", 200, ""},
		"GET /api/v1/activity":                 {"viewer", 200, ""},
		"GET " + p + "/activity":               {"viewer owner", 200, ""},
	}
}
