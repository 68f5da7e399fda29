package unplaced // want `has no place in the layout`
