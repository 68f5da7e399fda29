package types // want `a package named types`
