package media

import (
	"bytes"
	"image"
	"image/color"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"runtime"

	"golang.org/x/image/draw"
	"golang.org/x/image/webp"
)

const (
	maxSide         = 1568 // providers scale anything larger down, or refuse it
	maxPictureBytes = 2 << 20
	maxPixels       = 52_000_000 // a phone's 50-megapixel photo
	maxDecodedBytes = 200 << 20  // which holds maxPixels in the usual formats
	smallPixels     = 4_200_000
	smallBytes      = 8 * smallPixels

	pngType  = "image/png"
	jpegType = "image/jpeg"
)

// These bound the process's memory, so they are the process's. They hold nothing of any profile.
// Small pictures have their own, so that they never wait behind large ones.
var (
	smallDecodes = make(chan struct{}, 2)
	largeDecodes = make(chan struct{}, 1)
)

type format struct {
	config     func(io.Reader) (image.Config, error)
	decode     func(io.Reader) (image.Image, error)
	exif       func(data []byte) []byte
	pixelBytes func(data []byte, config image.Config) float64
}

func formatOf(mediaType string) (format, bool) {
	switch mediaType {
	case pngType:
		return format{png.DecodeConfig, png.Decode, pngExif, pngPixelBytes}, true
	case jpegType:
		return format{jpeg.DecodeConfig, decodeJPEG, jpegExif, jpegPixelBytes}, true
	case "image/gif":
		return format{gif.DecodeConfig, gif.Decode, func([]byte) []byte { return nil }, gifPixelBytes}, true
	case "image/webp":
		return format{webp.DecodeConfig, webp.Decode, webpExif, webpPixelBytes}, true
	}
	return format{}, false
}

// Dimensions returns the size that a picture's header states, or zeros.
func (f File) Dimensions() (width, height int) {
	if format, known := formatOf(f.Type); known {
		if config, err := format.config(bytes.NewReader(withoutDamagedChunks(f.Type, f.Data))); err == nil {
			return config.Width, config.Height
		}
	}
	return 0, 0
}

// pictureOf returns nil for whatever does not decode to its end.
func pictureOf(mediaType string, data []byte) []byte {
	format, known := formatOf(mediaType)
	if !known {
		return nil
	}
	data = withoutDamagedChunks(mediaType, data)
	config, err := format.config(bytes.NewReader(data))
	if err != nil || config.Width <= 0 || config.Height <= 0 || config.Width > maxPixels/config.Height {
		return nil
	}
	pixels := config.Width * config.Height
	switch decoded := float64(pixels) * format.pixelBytes(data, config); {
	case decoded > maxDecodedBytes:
		return nil
	case pixels <= smallPixels && decoded <= smallBytes:
		smallDecodes <- struct{}{}
		defer func() { <-smallDecodes }()
	default:
		largeDecodes <- struct{}{}
		defer func() { <-largeDecodes }()
		defer runtime.GC() // or the next one's pixels would lie beside these
	}
	return format.fit(mediaType, data)
}

func (f format) fit(mediaType string, data []byte) []byte {
	picture, err := f.decode(bytes.NewReader(data))
	if err != nil || picture.Bounds().Empty() {
		return nil
	}
	turn := orientationOf(f.exif(data))
	fits := max(picture.Bounds().Dx(), picture.Bounds().Dy()) <= maxSide && len(data) <= maxPictureBytes && turn == upright
	if fits && (mediaType == pngType || mediaType == jpegType && picture.ColorModel() != color.CMYKModel) {
		return data
	}
	return encode(turn.apply(shrink(picture)), mediaType != jpegType)
}

// shrink goes by steps of at most a half, at which the cheap filter skips no pixel.
// The better filters need 32 bytes for each pixel of a buffer as tall as the source.
func shrink(picture image.Image) *image.RGBA {
	size := picture.Bounds().Size()
	target := size
	if longest := max(size.X, size.Y); longest > maxSide {
		target = image.Pt(max(1, size.X*maxSide/longest), max(1, size.Y*maxSide/longest))
	}
	for {
		size = image.Pt(max(target.X, (size.X+1)/2), max(target.Y, (size.Y+1)/2))
		next := image.NewRGBA(image.Rectangle{Max: size})
		draw.ApproxBiLinear.Scale(next, next.Rect, picture, picture.Bounds(), draw.Src, nil)
		if size == target {
			return next
		}
		picture = next
	}
}

// encode keeps a drawing or a screenshot sharp if that is small enough.
func encode(picture *image.RGBA, lossless bool) []byte {
	var out bytes.Buffer
	encoder := png.Encoder{CompressionLevel: png.BestSpeed}
	if lossless && encoder.Encode(&out, picture) == nil && out.Len() <= maxPictureBytes {
		return out.Bytes()
	}
	flat := image.NewRGBA(picture.Rect)
	draw.Draw(flat, flat.Rect, image.White, image.Point{}, draw.Src)
	draw.Draw(flat, flat.Rect, picture, image.Point{}, draw.Over)
	for quality := 85; quality > 0; quality -= 25 {
		if out.Reset(); jpeg.Encode(&out, flat, &jpeg.Options{Quality: quality}) == nil && out.Len() <= maxPictureBytes {
			return out.Bytes()
		}
	}
	return nil
}
