package imageio

import (
	"errors"
	"image"
	"io"
	"strings"
	"sync"

	"github.com/sambatch/sambatch/internal/native"
)

// turboJPEG is libjpeg-turbo's TurboJPEG interface. Its libjpeg one reports errors by longjmp, which Go cannot take.
type turboJPEG struct {
	Start      func() uintptr                                                                                    `c:"tjInitDecompress"`
	Stop       func(handle uintptr) int32                                                                        `c:"tjDestroy"`
	Decompress func(handle uintptr, file *byte, bytes uint64, out *byte, w, pitch, h, layout, flags int32) int32 `c:"tjDecompress2"`
	Message    func(handle uintptr) string                                                                       `c:"tjGetErrorStr2"`
}

var loadTurbo = sync.OnceValues(func() (*turboJPEG, error) {
	t := &turboJPEG{}
	err := native.Bind(t, "SAMBATCH_TURBOJPEG", "libturbojpeg.so.0", "libturbojpeg.0.dylib", "/opt/homebrew/lib/libturbojpeg.0.dylib", "turbojpeg.dll")
	if err != nil {
		return nil, err
	}
	return t, nil
})

// Libraries says, for each optional library, why it is not in use, or nil if it is.
func Libraries() map[string]error {
	_, turbo := loadTurbo()
	_, heif := loadHEIF()
	return map[string]error{"libjpeg-turbo": turbo, "libheif": heif}
}

func (t *turboJPEG) decode(data []byte, enoughSide int, unfinished bool) (raster, error) {
	const rgb, cmyk, limitScans = 0, 11, 1 << 15
	size, components, err := jpegFrame(data)
	if err != nil {
		return raster{}, err
	}
	for halvings := 0; halvings < 3 && enoughSide > 0 && max(size.X, size.Y)/2 >= enoughSide; halvings++ {
		size = size.Add(image.Pt(1, 1)).Div(2)
	}
	layout, channels := int32(rgb), 3
	if components == 4 {
		layout, channels = cmyk, 4
	}
	handle := t.Start()
	if handle == 0 {
		return raster{}, errors.New("libjpeg-turbo does not start")
	}
	defer t.Stop(handle)
	pix, giveBack := borrow(channels * size.X * size.Y)
	if t.Decompress(handle, &data[0], uint64(len(data)), &pix[0], int32(size.X), 0, int32(size.Y), layout, limitScans) != 0 {
		if err := turboTrouble(t.Message(handle), unfinished); err != nil {
			giveBack()
			return raster{}, err
		}
	}
	pixels := interleaved(size, pix, channels*size.X, channels)
	if channels == 4 {
		// Adobe's files store the inks inverted.
		pixels = byPixel(size, func(x, y int) (r, g, b uint8) {
			ink := pix[4*(y*size.X+x):]
			return shade(ink[0], ink[3]), shade(ink[1], ink[3]), shade(ink[2], ink[3])
		})
	}
	pixels.release = giveBack
	return pixels, nil
}

func shade(level, light uint8) uint8 { return uint8((int(level)*int(light) + 127) / 255) }

// turboTrouble passes over the warnings that cost no pixel. Only the first is reported, so in a file
// without its end marker, any may be hiding a truncation.
func turboTrouble(message string, unfinished bool) error {
	for _, harmless := range []string{"extraneous bytes", "JFIF revision", "Invalid SOS parameters"} {
		if strings.Contains(message, harmless) && !unfinished {
			return nil
		}
	}
	if strings.Contains(message, "remature end") {
		return io.ErrUnexpectedEOF
	}
	return errors.New(message)
}
