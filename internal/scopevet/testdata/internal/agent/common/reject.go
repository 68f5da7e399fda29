package common // want `a package named common`
