package prompts

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/geo"
)

// featurePositions are a feature's points, and the corners of its polygons, as the file has them.
type featurePositions struct {
	points, corners [][2]float64
	// bounds is around both.
	bounds bounds
}

// read returns an error that skip takes for a geometry that gives no prompt.
func (f *featurePositions) read(geometry []byte, memory *meter) error {
	*f = featurePositions{points: f.points[:0], corners: f.corners[:0]}
	if geometry != nil {
		if err := f.addGeometry(geometry, true, memory); err != nil {
			return err
		}
	}
	if f.bounds.points == 0 {
		return &absentError{reason: "this feature has neither a point nor a polygon"}
	}
	return nil
}

func (f *featurePositions) addGeometry(text []byte, mayBeCollection bool, memory *meter) error {
	var geometry record
	if err := geometry.split(text, memory); err != nil {
		return err
	}
	coordinates := geometry.get("coordinates")
	switch kind := strings.ToLower(strings.TrimSpace(geometry.text("type"))); {
	case kind == "point":
		return f.addPositions(&f.points, coordinates, 0, memory)
	case kind == "multipoint":
		return f.addPositions(&f.points, coordinates, 1, memory)
	case kind == "polygon":
		return f.addPositions(&f.corners, coordinates, 2, memory)
	case kind == "multipolygon":
		return f.addPositions(&f.corners, coordinates, 3, memory)
	case kind == "linestring", kind == "multilinestring":
		return nil
	case kind == "geometrycollection" && mayBeCollection && isList(geometry.get("geometries")):
		for member := range items(geometry.get("geometries")) {
			if err := f.addGeometry(member, false, memory); err != nil {
				return err
			}
		}
		return nil
	}
	return fmt.Errorf("a geometry of type %.40q is no GeoJSON point or polygon; convert the file with ogr2ogr -f GeoJSON",
		geometry.text("type"))
}

// addPositions takes those that lie inside depth levels of lists. It passes over a height.
func (f *featurePositions) addPositions(to *[][2]float64, list []byte, depth int, memory *meter) (err error) {
	if !isList(list) {
		return errors.New(`its "coordinates" are not nested as its type demands; export the file again`)
	}
	var position [2]float64
	count := 0
	for item := range items(list) {
		if depth > 0 {
			if err := f.addPositions(to, item, depth-1, memory); err != nil {
				return err
			}
			continue
		}
		if count < len(position) {
			var ok bool
			if position[count], ok = number(item); !ok || math.Abs(position[count]) > 1e15 {
				return fmt.Errorf("the position %.60q is not [x, y]", list)
			}
		}
		count++
	}
	switch {
	case count == 0:
		return nil
	case count == 1 || count > 4:
		return fmt.Errorf("the position %.60q is not [x, y]", list)
	}
	f.bounds.add(position[0], position[1])
	*to, err = appendWithin(memory, *to, position)
	return err
}

// inPixels converts each corner before it takes their bounds, since a raster may lie at an angle on the map.
// The transform is nil for positions that are pixels already.
func (f *featurePositions) inPixels(transform *geo.Transform) (points []sambatch.Point, outline bounds) {
	convert := func(position [2]float64) (x, y float64) {
		if transform == nil {
			return position[0], position[1]
		}
		return transform.ToPixels(position[0], position[1])
	}
	for _, position := range f.points {
		x, y := convert(position)
		points = append(points, sambatch.Point{X: x, Y: y})
	}
	for _, position := range f.corners {
		outline.add(convert(position))
	}
	return points, outline
}

// marginIn returns how many pixels lie between the feature and the raster's nearest edge, which is negative for a
// polygon that overhangs it. A raster holds a feature if it has all of its points, and some of its polygons' bounds.
func (f *featurePositions) marginIn(raster *geo.Reference) (margin float64, holds bool) {
	width, height := float64(raster.Width), float64(raster.Height)
	points, b := f.inPixels(&raster.Transform)
	margin, holds = math.Inf(1), true
	if b.points > 0 {
		margin = min(b.left, b.top, width-b.right, height-b.bottom)
		holds = b.left < width && b.top < height && b.right > 0 && b.bottom > 0
	}
	for _, point := range points {
		own := min(point.X, point.Y, width-point.X, height-point.Y)
		margin, holds = min(margin, own), holds && own >= 0
	}
	return margin, holds
}
