package gateway

import (
	"bytes"
	"encoding/binary"
)

// silence is half a second of it in Ogg Opus, the format of voice notes (RFC 7845).
func silence() []byte {
	const (
		frames, frameSamples = 25, 960
		frame                = "\xf8\xff\xfe" // 20 ms
		first, last          = 2, 4
		// Version 1, one channel, the usual pre-skip of 312, 48 kHz, no gain, no channel mapping.
		head = "OpusHead\x01\x01\x38\x01\x80\xbb\x00\x00\x00\x00\x00"
		tags = "OpusTags\x00\x00\x00\x00\x00\x00\x00\x00"
	)
	return bytes.Join([][]byte{oggPage(0, first, 0, head, 1), oggPage(1, 0, 0, tags, 1), oggPage(2, last, frames*frameSamples, frame, frames)}, nil)
}

// oggPage holds count copies of a short packet (RFC 3533).
func oggPage(number uint32, flags byte, samples uint64, packet string, count byte) []byte {
	const stream, checksumAt, polynomial = 1, 22, 0x04c11db7
	page := binary.LittleEndian.AppendUint64([]byte{'O', 'g', 'g', 'S', 0, flags}, samples)
	for _, field := range []uint32{stream, number, 0} {
		page = binary.LittleEndian.AppendUint32(page, field)
	}
	page = append(append(page, count), bytes.Repeat([]byte{byte(len(packet))}, int(count))...)
	page = append(page, bytes.Repeat([]byte(packet), int(count))...)
	var checksum uint32 // hash/crc32 has only the reflected kind
	for _, b := range page {
		checksum ^= uint32(b) << 24
		for range 8 {
			checksum = checksum<<1 ^ checksum>>31*polynomial
		}
	}
	binary.LittleEndian.PutUint32(page[checksumAt:], checksum)
	return page
}
