package admin_test

func upkeepRoutes() map[string]access { return nil }
