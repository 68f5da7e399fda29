package app

import "bulkhead/api"

func (a *App) doctorOptions() api.DoctorOptions { return api.DoctorOptions{} }
