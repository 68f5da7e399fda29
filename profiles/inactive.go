package profiles

import "slices"

// Inactive lists the settings that are set but have no effect.
func (s *Settings) Inactive() []string { return slices.Clone(s.inactive) }

// inactivePaths finds what a template sets in vain, since it does not run and does not pass them on.
func inactivePaths(s *Settings, tree map[string]any) []string {
	return slices.DeleteFunc([]string{"secret_sources", "channels", "webhooks"}, func(key string) bool { return !s.Template || tree[key] == nil })
}
