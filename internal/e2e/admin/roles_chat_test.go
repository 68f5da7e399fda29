package admin_test

func chatRoutes() map[string]access { return nil }
