package app

import "bulkhead/api"

func (a *App) dataOptions() api.DataOptions { return api.DataOptions{} }
