package preview

import (
	"bytes"
	"cmp"
	"errors"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"math"
	"slices"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/mask"
)

const (
	thumbnailSide = 640
	// The palette has nothing at 0, then a translucent fill and a solid edge for each hue.
	hues      = 60
	fillAlpha = 115
)

func pictures(result sambatch.Result) (photo, overlay []byte, err error) {
	size := imageio.Fit(result.Size, thumbnailSide)
	thumbnail, opaque := imageio.Resize(result.Resized, size), image.NewRGBA(image.Rectangle{Max: size})
	for i := range size.X * size.Y {
		*(*[4]uint8)(opaque.Pix[4*i:]) = [4]uint8{thumbnail.Pix[3*i], thumbnail.Pix[3*i+1], thumbnail.Pix[3*i+2], 0xff}
	}
	var photoFile, overlayFile bytes.Buffer
	err = errors.Join(jpeg.Encode(&photoFile, opaque, &jpeg.Options{Quality: 80}), png.Encode(&overlayFile, paint(result.Masks, size)))
	return photoFile.Bytes(), overlayFile.Bytes(), err
}

// paint draws large masks first, so that the parts of an object stay visible on it.
func paint(masks []sambatch.Mask, size image.Point) *image.Paletted {
	masks = slices.Clone(masks)
	slices.SortStableFunc(masks, func(a, b sambatch.Mask) int { return cmp.Compare(b.Area(), a.Area()) })
	owners := make([]int, size.X*size.Y)
	for i, m := range masks {
		mask.RLE{Width: m.Width, Height: m.Height, Counts: m.Counts}.EachScaledSpan(size, func(x, top, bottom int) {
			for y := top; y < bottom; y++ {
				owners[y*size.X+x] = i + 1
			}
		})
	}

	overlay := image.NewPaletted(image.Rectangle{Max: size}, palette())
	for i, owner := range owners {
		if owner == 0 {
			continue
		}
		overlay.Pix[i] = uint8(1 + 2*(owner%hues))
		x, y := i%size.X, i/size.X
		if x > 0 && owners[i-1] < owner || x+1 < size.X && owners[i+1] < owner ||
			y > 0 && owners[i-size.X] < owner || y+1 < size.Y && owners[i+size.X] < owner {
			overlay.Pix[i]++
		}
	}
	return overlay
}

// palette steps round the colour wheel by the golden angle, which keeps neighbouring entries apart.
func palette() color.Palette {
	colours := color.Palette{color.NRGBA{}}
	for i := range hues {
		channel := func(phase float64) uint8 {
			return uint8(min(255, max(0, 140+170*math.Cos(2*math.Pi*(float64(i)/math.Phi+phase)))))
		}
		r, g, b := channel(0), channel(1.0/3), channel(2.0/3)
		colours = append(colours, color.NRGBA{r, g, b, fillAlpha}, color.NRGBA{r, g, b, 0xff})
	}
	return colours
}
