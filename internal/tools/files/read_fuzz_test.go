package files

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzThePagesOfAFileAddUpToIt(f *testing.F) {
	f.Add("one\ntwo\n\nthree", uint8(1), uint8(50))
	f.Add("a line that is too long for one page, 𝄞𝄞𝄞 é\nend\n", uint8(0), uint8(0))
	footer := regexp.MustCompile(`(?s)^(.*?)(?:\n\(Lines [^()]* offset (\d+)\.\)|\n\n\(Part of line [^()]* start_byte (\d+)\.\))?$`)
	f.Fuzz(func(t *testing.T, file string, maxLines, tokens uint8) {
		if text := asText(strings.NewReader(file)); text != nil {
			if page, err := (&pager{text: text, line: 1}).page(int(maxLines), 2+int(tokens), 0); err != nil || !utf8.ValidString(page) {
				t.Fatalf("the first page is %q, %v", page, err)
			}
		}
		// The rest is for a file that is shown unchanged, and has no footer of its own.
		file = "." + strings.NewReplacer("\r", "", "\x00", "", "(", "").Replace(strings.ToValidUTF8(file[:min(len(file), 1000)], "?"))
		for read, line, start := "", 0, 0; read != file; {
			p := pager{text: asText(strings.NewReader(file)), line: 1}
			skipped := p.skip(t.Context(), line, start)
			page, err := p.page(int(maxLines), 2+int(tokens), int64(len(file)))
			parts := footer.FindStringSubmatch(page)
			line, _ = strconv.Atoi(parts[2])
			start, _ = strconv.Atoi(parts[3])
			if read += parts[1]; skipped != nil || err != nil || parts[1] == "" || !strings.HasPrefix(file, read) || (read == file) != (line+start == 0) {
				t.Fatalf("%q was read as %q, ending with the page %q: %v, %v", file, read, page, skipped, err)
			}
		}
	})
}
