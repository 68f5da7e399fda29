package main

import "context"

// Only a main package under cmd/ may start from nothing.
func main() { _ = context.Background() } // want `context.Background`
