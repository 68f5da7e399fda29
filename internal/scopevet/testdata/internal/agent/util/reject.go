package util // want `a package named util collects unrelated code: name it for its one job`
