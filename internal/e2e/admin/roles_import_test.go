package admin_test

func importRoutes() map[string]access {
	const profile, board = "/api/v1/imports/profiles/{p}", "/api/v1/imports/boards/{b}"
	return map[string]access{
		"GET /api/v1/imports":        {"", 200, ""},
		"PUT " + profile:             {"", 200, `{"source": "elsewhere", "document": "model: {provider: echo}"}`}, // it is there already
		"POST " + profile + "/items": {"", 409, `{"source": "elsewhere"}`},                                        // and was not imported
		"POST " + profile + "/start": {"", 409, ""},
		"POST " + board:              {"", 422, `{"source": "elsewhere", "settings": {"members": [], "orchestrator": "nobody"}}`},
		"POST " + board + "/start":   {"", letIn, ""},
	}
}
