package profiles

// CheckDocument returns the faults of one document that extends nothing, as far as they show without a server.
func CheckDocument(data []byte) Problems {
	documents, err := parseFile(data, "")
	if err != nil {
		return Problems{{Message: err.Error()}}
	}
	if documents[0].doc == nil {
		return documents[0].problems
	}
	_, problems := resolve(documents[0].doc, func(string) *document { return nil })
	return problems
}

// LooksLikeKey reports whether a text has the shape of a credential.
func LooksLikeKey(text string) bool { return looksLikeKey(text) }
