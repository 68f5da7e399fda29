package admin_test

func upkeepRoutes() map[string]access {
	return map[string]access{
		"GET /api/v1/profiles/{p}/memory":   {"owner", 200, ""},
		"PATCH /api/v1/profiles/{p}/memory": {"owner", 200, `{"action": "add", "content": "The shop opens at nine."}`},
	}
}
