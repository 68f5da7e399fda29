package startup

type engine struct{}

func (engine) init() {}

func init() {} // want `init runs on import.*: use a constructor`
