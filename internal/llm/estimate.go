package llm

// framingTokens is what the markup around a message, call or tool costs.
const framingTokens = 4

// EstimateTokens guesses what text costs, by the width of each character in UTF-8: a quarter of a
// token for ASCII, a half for Cyrillic, Greek or Arabic, one for CJK or Indic, and two for an emoji.
func EstimateTokens(text string) int {
	quarters := 0
	for i := range len(text) {
		switch b := text[i]; {
		case b < 0x80:
			quarters++
		case b < 0xC0: // continues a character
		case b < 0xE0:
			quarters += 2
		case b < 0xF0:
			quarters += 4
		default:
			quarters += 8
		}
	}
	return (quarters + 3) / 4
}

// EstimateInput guesses the size of a request's whole prompt.
func EstimateInput(req Request) int {
	tokens := EstimateTokens(req.System)
	for _, m := range req.Messages {
		tokens += framingTokens + estimateContent(m.Text, m.Calls)
	}
	for _, tool := range req.Tools {
		tokens += framingTokens + EstimateTokens(tool.Name) + EstimateTokens(tool.Description) + len(tool.Parameters)/4
	}
	return tokens
}

// EstimateUsage fills in the counts that the provider did not report.
func (r *Response) EstimateUsage(req Request, reasoning string) {
	if r.Usage.Input <= 0 {
		r.Usage.Input = EstimateInput(req)
	}
	if r.Usage.Output <= 0 {
		r.Usage.Output = estimateContent(r.Text, r.Calls) + EstimateTokens(reasoning)
	}
	r.Usage.Cached = min(max(r.Usage.Cached, 0), r.Usage.Input)
}

func estimateContent(text string, calls []Call) int {
	tokens := EstimateTokens(text)
	for _, call := range calls {
		tokens += framingTokens + EstimateTokens(call.Name) + EstimateTokens(call.Arguments)
	}
	return tokens
}
