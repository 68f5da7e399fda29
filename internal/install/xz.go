package install

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"

	"github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"
)

// xz -9 needs 64 MiB. The reader allocates whatever a block's header asks for.
const maxDictionaryBytes = 256 << 20

// xzWalk passes over an xz file without unpacking it. It ends at the first fault, which the real reader reports.
type xzWalk struct {
	file   *bufio.Reader
	offset int
	ended  bool
}

// largestDictionary returns the most that any block of any stream asks for.
func largestDictionary(file io.Reader) (largest int64) {
	w := &xzWalk{file: bufio.NewReader(file)}
	for !w.ended {
		if [4]byte(w.take(4)) == [4]byte{} { // padding between streams
			continue
		}
		checkBytes := 0
		if kind := w.take(xz.HeaderLen - 4)[3] & 0xf; kind > 0 {
			checkBytes = 4 << ((kind - 1) / 3)
		}
		for size := w.take(1)[0]; size != 0; size = w.take(1)[0] {
			largest = max(largest, dictionaryOf(w.take(4*int(size)+3)))
			w.skipChunks()
			w.skip(-w.offset&3 + checkBytes)
		}
		w.skipIndex()
	}
	return largest
}

// take returns zeros once the file has ended, which end each loop.
func (w *xzWalk) take(count int) []byte {
	data := make([]byte, count)
	_, err := io.ReadFull(w.file, data)
	w.offset, w.ended = w.offset+count, err != nil
	return data
}

func (w *xzWalk) skip(count int) {
	_, err := w.file.Discard(count)
	w.offset, w.ended = w.offset+count, err != nil
}

func (w *xzWalk) skipChunks() {
	const packed, withProperties = 0x80, 0xc0
	for control := w.take(1)[0]; control != 0; control = w.take(1)[0] {
		if control >= packed {
			w.skip(2) // its size when unpacked
		}
		size := int(binary.BigEndian.Uint16(w.take(2))) + 1
		if control >= withProperties {
			size++
		}
		w.skip(size)
	}
}

func (w *xzWalk) skipIndex() {
	const checksumAndFooter = 4 + 12
	for left := 2 * w.number(); left > 0 && !w.ended; left-- {
		w.number()
	}
	w.skip(-w.offset&3 + checksumAndFooter)
}

func (w *xzWalk) number() (value uint64) {
	for shift := 0; ; shift += 7 {
		part := w.take(1)[0]
		if value |= uint64(part&0x7f) << shift; part < 0x80 {
			return value
		}
	}
}

// dictionaryOf reads a block's header from its flags on, and returns 0 if that names no size.
func dictionaryOf(header []byte) int64 {
	const lzma2 = 0x21
	fields := bytes.NewReader(header[1:])
	for _, hasSize := range []byte{0x40, 0x80} {
		if header[0]&hasSize != 0 {
			_, _ = binary.ReadUvarint(fields) // the reader reports a bad header
		}
	}
	var filter [3]byte
	if _, err := io.ReadFull(fields, filter[:]); err != nil || filter[0] != lzma2 {
		return 0
	}
	size, _ := lzma.DecodeDictCap(filter[2])
	return size
}
