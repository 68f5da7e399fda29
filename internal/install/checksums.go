package install

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"bulkhead/internal/lazy"
	"bulkhead/internal/textfile"
)

var (
	gnuLine = lazy.Regexp(`^([0-9A-Fa-f]{64})(?:\s+\*?(.+))?$`)
	bsdLine = lazy.Regexp(`^SHA2?-?256\s*\((.+)\)\s*=\s*([0-9A-Fa-f]{64})$`)
)

// findChecksum returns a file's SHA-256 from the output of sha256sum, shasum or openssl, or "" if it is not listed.
// With bare set, a hash that names no file counts as well.
func findChecksum(list []byte, name string, bare bool) (string, error) {
	text, err := textfile.Decode(list)
	if err != nil {
		return "", err
	}
	var exact, inFolder, unnamed []string
	for line := range strings.Lines(text) {
		var hash, file string
		line = strings.Join(strings.Fields(line), " ")
		if parts := gnuLine.FindStringSubmatch(line); parts != nil {
			hash, file = parts[1], parts[2]
		} else if parts := bsdLine.FindStringSubmatch(line); parts != nil {
			hash, file = parts[2], parts[1]
		} else {
			continue
		}
		switch hash, file = strings.ToLower(hash), strings.ReplaceAll(file, `\`, "/"); {
		case file == "" || file == "-":
			if bare {
				unnamed = append(unnamed, hash)
			}
		case path.Clean(file) == name:
			exact = append(exact, hash)
		case path.Base(file) == name:
			inFolder = append(inFolder, hash)
		}
	}
	for _, hashes := range [][]string{exact, inFolder, unnamed} {
		if hashes = slices.Compact(hashes); len(hashes) > 1 {
			return "", fmt.Errorf("it has more than one SHA-256 for %s", name)
		} else if len(hashes) == 1 {
			return hashes[0], nil
		}
	}
	return "", nil
}
