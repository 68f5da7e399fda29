package profiles

import (
	"cmp"
	"regexp"
	"strings"
)

// Transcription names the service that turns voice notes into text. It speaks OpenAI's /audio/transcriptions.
type Transcription struct {
	BaseURL      string `json:"base_url,omitempty" check:"url"`
	Model        string `json:"model" default:"whisper-1"`
	APIKeySecret string `json:"api_key_secret,omitempty" check:"secret_or_none"` // empty: the server takes no key
	Language     string `json:"language,omitempty"`                              // empty: the service tells it by ear
}

// preset sends OpenAI's key to no other address unless the document says so.
func (t *Transcription) preset(set map[string]any) {
	openAI := presetOf("openai")
	t.BaseURL = strings.TrimRight(cmp.Or(t.BaseURL, openAI.BaseURL), "/")
	if set["api_key_secret"] == nil && t.BaseURL == openAI.BaseURL {
		t.APIKeySecret = openAI.KeySecret
	}
}

var languageCode = regexp.MustCompile(`^[a-z]{2,3}$`)

func checkTranscription(s *Settings, report func(path, message string)) {
	t := s.Transcription
	if t == nil {
		return
	}
	if strings.HasSuffix(t.BaseURL, "/audio/transcriptions") {
		report("transcription.base_url", "must end before /audio/transcriptions, which is added to it")
	}
	if t.Language != "" && !languageCode.MatchString(t.Language) {
		report("transcription.language", "want a language's code in lower case, such as en or de, or leave it out")
	}
}
