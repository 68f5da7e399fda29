package admin_test

func importRoutes() map[string]access { return nil }
