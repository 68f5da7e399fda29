package app

func (a *App) wireRetention() {}
