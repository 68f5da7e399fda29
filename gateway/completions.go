package gateway

// completion is what a message of the OpenAI-compatible API brings besides its text.
type completion struct {
	Instructions string `json:"instructions,omitempty"` // the client's, which follow the soul
}
