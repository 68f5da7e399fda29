package profiles

// Webhook turns a service's calls into turns.
type Webhook struct {
	Secret string `json:"secret" check:"secret"`
}

func checkWebhooks(*Settings, func(path, message string)) {}
