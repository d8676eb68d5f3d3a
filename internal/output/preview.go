package output

import (
	"crypto/sha256"
	"fmt"
	"image"
	"io"
	"strings"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/preview"
	"github.com/sambatch/sambatch/internal/wholefile"
)

// Preview is one page. Each image's card is stored by itself, so that a resumed run can show it too.
var Preview = &Kind{
	Name: "preview", Source: FromPicture, FirstImages: preview.MaxImages, Expendable: true, HasLabels: true,
	Files:    func(image string) []string { return []string{cardFile(image)} },
	Write:    writeCard,
	Combined: previewFile, Combine: writePreview,
}

const previewFile = "index.html"

func cardFile(image string) string {
	return fmt.Sprintf(".sambatch/preview/%.12x.json", sha256.Sum256([]byte(image)))
}

func writeCard(sink Sink, img *Image) error {
	card, err := preview.NewCard(img.Result, img.previewObjects())
	if err != nil {
		return err
	}
	card.Name = AsText(card.Name)
	return sink.File(cardFile(img.Name), wholefile.JSON(card, ""))
}

func (img *Image) previewObjects() []preview.Object {
	origins, objects := img.origins(), make([]preview.Object, len(img.Masks))
	for i, m := range img.Masks {
		id, middle := img.idOf(i), middleOf(m)
		from := origins.of(id)
		signs := SignsOf(m, from.prompt)
		objects[i] = preview.Object{
			ID: id, Class: AsText(from.Class), Score: m.PredictedIoU, Quality: signs.Quality(), Reason: strings.Join(signs.Reasons(), ", "),
			X: middle.X, Y: middle.Y, IsEmpty: signs.Parts == 0,
		}
	}
	return objects
}

// middleOf returns a pixel of a mask: the middle of the longest run in the column that halves its area.
func middleOf(m sambatch.Mask) (middle image.Point) {
	before, longest := m.Area()/2, 0
	RLEOf(m).EachSpan(func(x, top, bottom int) {
		if before >= 0 && x != middle.X {
			middle.X, longest = x, 0
		}
		if x == middle.X && bottom-top > longest {
			middle.Y, longest = (top+bottom)/2, bottom-top
		}
		before -= int64(bottom - top)
	})
	return middle
}

// Worst returns the quality of the image's worst mask, or nil if it has none.
func (img *Image) Worst() (least *float32) {
	for _, object := range img.previewObjects() {
		if least == nil || object.Quality < *least {
			least = &object.Quality
		}
	}
	return least
}

// Count must hear of each input, in order, before the preview is written. That spares it a pass over all images.
func (r *Run) Count(index int, img Outcome) {
	if img.Error != "" {
		r.page.Fail(img.Error)
	}
	if img.Done {
		r.page.Done++
	}
	if !img.Has("preview") {
		return
	}
	if index < preview.MaxImages {
		r.page.First = append(r.page.First, cardFile(img.Name))
	}
	if img.Worst != nil {
		r.worst.Add(preview.Ranked{Index: index, Name: img.Name, Quality: *img.Worst})
	}
}

func writePreview(sink Sink, run *Run) error {
	page := run.page
	page.Model = run.Model
	for _, img := range run.worst {
		page.Worst = append(page.Worst, cardFile(img.Name))
	}
	return sink.File(previewFile, func(w io.Writer) error { return page.Write(w, run.Read) })
}
