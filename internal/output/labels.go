package output

import (
	"cmp"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/sambatch/sambatch/internal/errkind"
)

// labels is a 16-bit image of each mask's id. Where masks overlap, the smaller shows.
var labels = &Kind{
	Name:  "labels",
	Files: func(image string) []string { return []string{labelsFile(image)} },
	Write: writeLabels,
}

// ErrUnfit marks an image's results that a format cannot hold.
var ErrUnfit = errors.New("the format cannot hold it")

var errTooManyLabels = errors.New("it has more masks than a 16-bit image can number; put labeltiff in place of labels in --save")

func labelsFile(image string) string { return "labels/" + image + ".png" }

func writeLabels(sink Sink, img *Image) error {
	layers, areas := make([]layer, len(img.Masks)), make(map[uint16]int64, len(img.Masks))
	for i, m := range img.Masks {
		id := img.idOf(i)
		if id < 1 {
			id = i + 1 // an edited file may lack ids
		}
		if id > math.MaxUint16 {
			return errkind.Mark(errTooManyLabels, ErrUnfit)
		}
		layers[i] = layer{RLEOf(m), uint16(id)}
		areas[uint16(id)] = m.Area()
	}
	slices.SortStableFunc(layers, func(a, b layer) int { return cmp.Compare(areas[b.value], areas[a.value]) })
	return sink.File(labelsFile(img.Name), func(w io.Writer) error { return writePNG(w, img.Size, 2, layers...) })
}
