package profiles

// Transcription names the service that turns voice notes into text.
type Transcription struct {
	BaseURL string `json:"base_url,omitempty" check:"url"`
}

func checkTranscription(*Settings, func(path, message string)) {}
