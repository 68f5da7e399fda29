package markup

import (
	"fmt"
	"strings"

	"bulkhead/internal/lazy"
)

var bareAddress = lazy.Regexp(`https?://[^\s\p{Z}<>]+`)

// linkAddresses makes each address in ordinary text a link, or code if it cannot be one.
func (d dialect) linkAddresses(doc document) document {
	linked, start := document{text: doc.text}, 0
	for _, r := range doc.runs {
		done := start
		if r.style.takesLinks() && !r.style.code {
			for _, found := range bareAddress.FindAllStringIndex(doc.text[start:r.end], -1) {
				from := start + found[0]
				address, s := withoutPunctuation(doc.text[from:start+found[1]]), r.style
				if d.isWebLink(address) {
					s.href = address
				} else {
					s = style{quote: s.quote, code: true}
				}
				if from > done {
					linked.runs = append(linked.runs, run{r.style, from})
				}
				done = from + len(address)
				linked.runs = append(linked.runs, run{s, done})
			}
		}
		if done < r.end {
			linked.runs = append(linked.runs, r)
		}
		start = r.end
	}
	return linked
}

// withoutPunctuation leaves to the sentence what ends it or closes its brackets.
func withoutPunctuation(address string) string {
	unopened := strings.Count(address, ")") - strings.Count(address, "(")
	for {
		address = strings.TrimRight(address, `.,:;!?'"*]`)
		if unopened <= 0 || !strings.HasSuffix(address, ")") {
			return address
		}
		address, unopened = address[:len(address)-1], unopened-1
	}
}

// encodeTarget percent-encodes what would end a link early or call a crowd.
func encodeTarget(target string) string {
	var encoded strings.Builder
	for i := range len(target) {
		if c := target[i]; strings.IndexByte("<>|`\\", c) >= 0 || c == '@' && startsCrowd(target[i+1:]) {
			fmt.Fprintf(&encoded, "%%%02X", c)
		} else {
			encoded.WriteByte(c)
		}
	}
	return encoded.String()
}
