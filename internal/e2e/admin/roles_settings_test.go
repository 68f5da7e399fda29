package admin_test

func settingsRoutes() map[string]access { return nil }
