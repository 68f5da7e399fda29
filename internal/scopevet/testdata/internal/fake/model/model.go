package model

import "context"

func Start() { go context.Background() }
