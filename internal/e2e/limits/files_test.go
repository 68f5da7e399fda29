package limits

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"net/http"
	"strings"

	"bulkhead/internal/e2e"
)

// noise returns n bytes that are no text.
func noise(n int) []byte { return bytes.Repeat([]byte{0, 0xff, 0xfe, 1, 7}, n/5+1)[:n] }

// downloads reads back the content of the session's files.
func downloads(x *trial) string {
	var all strings.Builder
	for _, item := range e2e.Items[struct{ Files []struct{ URL string } }](x.Do(http.MethodGet, x.path("sessions/s/messages"), nil)) {
		for _, file := range item.Files {
			all.WriteString(x.Do(http.MethodGet, file.URL, nil).Want(http.StatusOK).Body)
		}
	}
	return all.String()
}

func upload(name string, most int, says string, contents func(n int) [][]byte) limit {
	return limit{name: "attachments: " + name, at: most, says: says, settings: echo, held: downloads, try: func(x *trial, n int) (string, string) {
		var files []object
		for _, content := range contents(n) {
			files = append(files, object{"data": content})
		}
		return string(bytes.Join(contents(n), nil)), x.say(object{"files": files})
	}}
}

// room is a row that fills the profile's room with one file, and then sends one more byte.
func room(name string, most int) limit {
	return with("limits: {attachments_mb: 1}", upload(name, most, "413 attachments_full", func(n int) [][]byte {
		if n > most {
			n = 1
		}
		return [][]byte{noise(n)}
	}))
}

// The colour types of a PNG.
const grey, rgba = 0, 6

// blackPNG is a few kilobytes that decode to any size.
func blackPNG(width, height int, colour, depth byte) []byte {
	var pixels bytes.Buffer
	packer, _ := zlib.NewWriterLevel(&pixels, zlib.BestSpeed)
	row := make([]byte, 1+width*map[byte]int{grey: 1, rgba: 4}[colour]*int(depth)/8)
	for range height {
		_, _ = packer.Write(row)
	}
	_ = packer.Close()
	file := []byte("\x89PNG\r\n\x1a\n")
	add := func(name string, content []byte) {
		chunk := append([]byte(name), content...)
		file = binary.BigEndian.AppendUint32(append(binary.BigEndian.AppendUint32(file, uint32(len(content))), chunk...), crc32.ChecksumIEEE(chunk))
	}
	add("IHDR", append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(width)), uint32(height)), depth, colour, 0, 0, 0))
	add("IDAT", pixels.Bytes())
	add("IEND", nil)
	return file
}

// progressiveJPEG is a grey picture in three full components. Its one scan has a bit for each block.
func progressiveJPEG(width, height int) []byte {
	file := []byte{0xff, 0xd8}
	add := func(marker byte, content ...byte) {
		file = append(binary.BigEndian.AppendUint16(append(file, 0xff, marker), uint16(len(content)+2)), content...)
	}
	add(0xdb, append([]byte{0}, bytes.Repeat([]byte{1}, 64)...)...)
	add(0xc2, 8, byte(height>>8), byte(height), byte(width>>8), byte(width), 3, 1, 0x11, 0, 2, 0x11, 0, 3, 0x11, 0)
	add(0xc4, append([]byte{0, 1}, make([]byte, 16)...)...)
	add(0xda, 3, 1, 0, 2, 0, 3, 0, 0, 0, 0)
	return append(append(file, make([]byte, (width+7)/8*((height+7)/8)*3/8+1)...), 0xff, 0xd9)
}

const (
	notShown = "it is an ordinary file"
	scaled   = "it is scaled"
)

// picture is a row whose limit changes what the model is shown, and refuses nothing.
func picture(name string, most int, says string, draw func(n int) []byte) limit {
	return limit{name: "attachments: " + name, at: most, says: says, try: func(x *trial, n int) (string, string) {
		sent := draw(n)
		x.Do(http.MethodPost, x.path("sessions", fmt.Sprint(n), "messages?wait=true"), object{"files": []object{{"data": sent}}}).Want(http.StatusOK)
		switch shown := x.last.Load().LastMessage().Images; {
		case len(shown) == 0:
			return "", notShown
		case says == scaled && !bytes.Equal(shown[0].Data, sent):
			return "", scaled
		}
		return "", ""
	}}
}

func fileLimits() []limit {
	share := room("a member's share", mib*3/4)
	share.held = nil // its session is not the admin's
	return append([]limit{
		room("limits.attachments_mb", mib),
		asMember(share),
		upload("files in a message", 10, "413 too_many_files", func(n int) [][]byte { return bytes.Fields([]byte(strings.Join(names(n), " "))) }),
		{name: "attachments: a name", at: 120, says: "cut to " + letters(116) + ".txt", settings: echo, try: func(x *trial, n int) (string, string) {
			name := padded("", ".txt", n)
			if refusal := x.say(object{"files": []object{{"name": name, "text": "a"}}}); refusal != "" {
				return "", refusal
			}
			items := e2e.Items[struct{ Files []struct{ Name string } }](x.Do(http.MethodGet, x.path("sessions/s/messages?tail=2"), nil))
			if got := items[0].Files[0].Name; got != name {
				return "", "cut to " + got
			}
			return "", ""
		}},
		picture("a picture's side", 1568, scaled, func(n int) []byte { return blackPNG(n, 10, grey, 8) }),
		picture("a picture's bytes", 2*mib, scaled, func(n int) []byte { return []byte(padded(string(blackPNG(10, 10, grey, 8)), "", n)) }),
	}, heavy(
		upload("a file", 20*mib, "413 files_too_large", func(n int) [][]byte { return [][]byte{noise(n)} }),
		upload("ten files", 20*mib, "20 MiB", func(n int) (files [][]byte) {
			for range 9 {
				files = append(files, noise(2*mib))
			}
			return append(files, noise(n-18*mib))
		}),
		picture("a picture's rows of 10,000 pixels", 5200, notShown, func(n int) []byte { return blackPNG(10_000, n, rgba, 8) }),
		picture("the same at 16 bits", 2621, notShown, func(n int) []byte { return blackPNG(10_000, n, rgba, 16) }),
		picture("the same in a progressive JPEG", 1398, notShown, func(n int) []byte { return progressiveJPEG(10_000, n) }),
	)...)
}
