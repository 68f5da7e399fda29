package admin_test

func setUpRoutes() map[string]access { return nil }
