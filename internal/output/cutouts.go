package output

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"image"
	"io"
	"path"
	"strconv"

	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/mask"
)

// Cutouts is a folder for each image: a transparent PNG of each object, and a list of what and where they are.
var Cutouts = &Kind{
	Name: "cutouts", NeedsOriginal: true, HasLabels: true,
	Files:    func(image string) []string { return []string{"cutouts/" + image + "/" + cutoutList} },
	Numbered: cutoutFile, NumberOf: cutoutNumberOf,
	Write: writeCutouts,
}

// Original gives the pixels of a part of an image at its full size.
type Original func(part image.Rectangle) (*imageio.Picture, error)

const (
	cutoutList   = "objects.csv"
	cutoutHeader = "file,id,class,source_id,area,x,y,width,height\n"
)

// cutoutFile counts from 1, as masks' ids do.
func cutoutFile(image string, number int) string {
	return fmt.Sprintf("cutouts/%s/%d.png", image, number+1)
}

func cutoutNumberOf(file string) (list string, number int) {
	if _, written := amgNumberOf(file); written > 0 {
		return path.Dir(file) + "/" + cutoutList, written - 1
	}
	return "", 0
}

func writeCutouts(sink Sink, img *Image) error {
	for i, m := range img.Masks {
		content := func(w io.Writer) error { return writeCutout(w, img.Original, RLEOf(m)) }
		if err := sink.File(cutoutFile(img.Name, i), content); err != nil {
			return err
		}
	}
	return sink.File("cutouts/"+img.Name+"/"+cutoutList, func(w io.Writer) error { return writeCutoutList(w, img) })
}

func writeCutoutList(w io.Writer, img *Image) error {
	if _, err := io.WriteString(w, cutoutHeader); err != nil {
		return err
	}
	rows, origins := csv.NewWriter(w), img.origins()
	for i, m := range img.Masks {
		id, box := img.idOf(i), m.Bounds()
		class, sourceID := origins.of(id).cells()
		if err := rows.Write([]string{
			path.Base(cutoutFile(img.Name, i)), strconv.Itoa(id), class, sourceID, strconv.FormatInt(m.Area(), 10),
			strconv.Itoa(box.Min.X), strconv.Itoa(box.Min.Y), strconv.Itoa(box.Dx()), strconv.Itoa(box.Dy()),
		}); err != nil {
			return err
		}
	}
	rows.Flush()
	return rows.Error()
}

// writeCutout gives an empty mask one transparent pixel, since a PNG cannot have none.
func writeCutout(w io.Writer, original Original, m mask.RLE) error {
	box := m.Bounds()
	if box.Empty() {
		box = image.Rect(0, 0, 1, 1)
	}
	var readErr error
	err := encodePNG(w, box.Size(), 8, pngRGBA, func(yield func([]byte) bool) { readErr = cutoutRows(original, m, box, yield) })
	return cmp.Or(readErr, err)
}

// cutoutRows works in strips, so that an object as large as its image needs little memory beside that.
func cutoutRows(original Original, m mask.RLE, box image.Rectangle, yield func([]byte) bool) error {
	// A strip of a turned image can cost as much time as all of it, so only a huge image has many.
	const usualStrips, leastStripPixels, mostStripPixels = 16, 1 << 16, 1 << 22
	stripRows := min(max(m.Width*m.Height/usualStrips, leastStripPixels), mostStripPixels)/box.Dx() + 1
	row := make([]byte, 4*box.Dx())
	for top := box.Min.Y; top < box.Max.Y; top += stripRows {
		strip := image.Rect(box.Min.X, top, box.Max.X, min(top+stripRows, box.Max.Y))
		colours, err := original(strip)
		if err != nil {
			return err
		}
		edge := newSoftMask(m, strip)
		for y := range strip.Dy() {
			fillRGBA(row, colours.Row(y), edge, y)
			if !yield(row) {
				return nil
			}
		}
	}
	return nil
}

// fillRGBA leaves transparent pixels black, so that the background is not hidden in the file.
func fillRGBA(row, rgb []byte, edge softMask, y int) {
	clear(row)
	for x := range len(row) / 4 {
		if alpha := edge.alpha(x, y); alpha > 0 {
			*(*[4]byte)(row[4*x:]) = [4]byte{rgb[3*x], rgb[3*x+1], rgb[3*x+2], alpha}
		}
	}
}
