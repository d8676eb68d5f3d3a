package prompts

import (
	"errors"
	"fmt"
	"math"

	"github.com/sambatch/sambatch"
)

// mostFraction allows for a box that overhangs its image.
const mostFraction = 1.5

// scale is what a prompt's numbers look like.
type scale int

const (
	// likeEither is for numbers that are all 0 or 1.
	likeEither scale = iota
	likeFractions
	likePixels
)

func scaleOfNumbers(values ...float64) (looks scale) {
	for _, value := range values {
		if math.Abs(value) > mostFraction {
			return likePixels
		}
		if value != math.Trunc(value) {
			looks = likeFractions
		}
	}
	return looks
}

func scaleOf(prompt sambatch.Prompt) (looks scale) {
	if box := prompt.Box; box != nil {
		looks = scaleOfNumbers(box.X0, box.Y0, box.X1, box.Y1)
	}
	for _, point := range prompt.Points {
		looks = max(looks, scaleOfNumbers(point.X, point.Y))
	}
	return looks
}

// sighting counts prompts of one kind, and has the place of the first.
type sighting struct {
	count, line int
	file        string
}

func (s *sighting) add(file string, line int) {
	if s.count == 0 || file < s.file || file == s.file && line < s.line {
		s.file, s.line = file, line
	}
	s.count++
}

func (s sighting) String() string { return fmt.Sprintf("%s, line %d,", s.file, s.line) }

// eachUnsettled visits the prompts of the images whose reader has not said that they are in fractions.
func (r *reader) eachUnsettled(visit func(name string, img *Image, object *Object)) {
	for name, img := range r.ByImage {
		for i := 0; !img.Fractions && i < len(img.Objects); i++ {
			if !img.Objects[i].Crowd {
				visit(name, img, &img.Objects[i])
			}
		}
	}
}

// settleFractions decides, after any reader, whether the source's coordinates are pixels or run from 0 to 1.
// A prompt for every image is judged by itself, since it may be the only one that cannot be given in pixels.
func (r *reader) settleFractions() error {
	switch {
	case r.hasGeoJSON && r.Coordinates != "fractions":
		return nil
	case r.Coordinates == "map":
		return errors.New("--coordinates map is for GeoJSON; convert the prompts with ogr2ogr, or give them in pixels")
	}
	var seen, boxes [likePixels + 1]sighting
	r.eachUnsettled(func(name string, img *Image, object *Object) {
		looks := scaleOf(object.Prompt)
		if name == everyImage && r.Coordinates == "" {
			object.Fractions = looks != likePixels
			return
		}
		seen[looks].add(img.File, object.Line)
		if object.Prompt.Box != nil {
			boxes[looks].add(img.File, object.Line)
		}
	})
	small, large := seen[likeFractions], seen[likePixels]
	switch {
	case r.Coordinates == "pixels":
	case r.Coordinates == "fractions" && large.count > 0:
		return fmt.Errorf("%v has a coordinate well beyond 1, but --coordinates is fractions; correct one or the other", large)
	case r.Coordinates == "fractions", small.count > 0 && large.count == 0:
		r.eachUnsettled(func(name string, _ *Image, object *Object) {
			object.Fractions = object.Fractions || name != everyImage || r.Coordinates != ""
		})
		if r.Coordinates == "" {
			r.addNote("prompts with coordinates from 0 to 1, taken as fractions of the image", small.count+seen[likeEither].count)
		}
	// Among a detector's many boxes, a rare one may really lie within the first pixel.
	case boxes[likeFractions].count*100 > large.count:
		return fmt.Errorf("%v has coordinates from 0 to 1, but %v has pixels; "+
			"use one kind in a file, or give --coordinates pixels if all are pixels", boxes[likeFractions], large)
	case small.count > 0:
		r.warnOfFractions(small)
	case boxes[likeEither].count > 0 && large.count == 0:
		r.warnOfFractions(boxes[likeEither])
	}
	return nil
}

func (r *reader) warnOfFractions(first sighting) {
	r.Warnings = append(r.Warnings, fmt.Sprintf("%v has coordinates from 0 to 1, which were taken as pixels; "+
		"--coordinates says whether a file has pixels or fractions", first))
}
