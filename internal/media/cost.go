package media

import (
	"image"
	"image/color"
)

// The bytes that Go's decoders allocate for each pixel, at most. A few kilobytes of file can ask for any number of pixels.

func gifPixelBytes([]byte, image.Config) float64 { return 1 }

// A lossless WebP is copied by its transforms, and the alpha of a lossy one is a lossless one.
func webpPixelBytes([]byte, image.Config) float64 { return 8 }

// pngPixelBytes counts four channels for any PNG, since a later chunk can make a grey one transparent.
func pngPixelBytes(data []byte, _ image.Config) float64 {
	const depthAt, interlaceAt = 8, 12
	size := 4.0
	for _, c := range pngChunks(data) {
		if header := c.content(); c.name() == "IHDR" && len(header) > interlaceAt {
			if header[depthAt] == 16 {
				size *= 2
			}
			if header[interlaceAt] != 0 { // each pass is a picture of its own
				size *= 2
			}
			break
		}
	}
	return size
}

func jpegPixelBytes(data []byte, config image.Config) (size float64) {
	const baseline, progressive, componentsAt, componentBytes = 0xc0, 0xc2, 6, 3
	for marker, frame := range jpegSegments(data) {
		if marker < baseline || marker > progressive {
			continue
		}
		samples, most := 0, 1
		for at := componentsAt + 1; at < len(frame); at += componentBytes {
			own := int(frame[at]>>4) * int(frame[at]&0xf)
			samples, most = samples+own, max(most, own)
		}
		if size = float64(samples) / float64(most); marker == progressive {
			size *= 5 // each sample's coefficient is kept too, in four bytes
		}
		break
	}
	if config.ColorModel == color.CMYKModel || config.ColorModel == color.RGBAModel { // converted into a second picture
		size += 4
	}
	return size
}
