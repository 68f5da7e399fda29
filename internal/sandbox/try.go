package sandbox

// Try reports on a value of the `sandbox` setting, for no profile. Unlike Status it starts a trial each time.
func (l *Launcher) Try(setting string) Status {
	fresh := &Launcher{options: l.options}
	fresh.bwrap, fresh.landlockABI = fresh.probeBubblewrap, fresh.probeLandlock
	now := fresh.choose(setting).Status
	if inForce := l.choose(setting).Status; inForce.Kind != now.Kind {
		return Status{Kind: inForce.Kind, Reason: "this host has changed since the server chose that, and would now give " + now.Kind + ": restart the server"}
	}
	return now
}
