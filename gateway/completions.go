package gateway

// completion is what a message of the OpenAI-compatible API brings besides its text.
type completion struct{}
