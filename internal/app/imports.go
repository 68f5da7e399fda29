package app

import "bulkhead/api"

func (a *App) importOptions() api.ImportOptions { return api.ImportOptions{} }
