package watchers
