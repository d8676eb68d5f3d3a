package output

import (
	"encoding/json"
	"image"
	"io"
	"slices"
	"strconv"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/geo"
	"github.com/sambatch/sambatch/internal/mask"
)

// GeoJSON has a feature for each mask that is not empty: in the raster's map coordinates, or in pixels for QuPath.
var GeoJSON = &Kind{
	Name: "geojson", HasLabels: true, Simplifies: true, IsPlaced: true,
	Files: func(image string) []string { return []string{geoJSONFile(image)} },
	Write: func(sink Sink, img *Image) error {
		return sink.File(geoJSONFile(img.Name), func(w io.Writer) error { return writeGeoJSON(w, img) })
	},
}

// GeoJSONCoordinates are what --geojson-coordinates takes. The first is the default.
var GeoJSONCoordinates = []string{"map", "pixels"}

func geoJSONFile(image string) string { return "geojson/" + image + ".geojson" }

type featureProperties struct {
	ID       int             `json:"id"`
	Class    string          `json:"class,omitempty"`
	SourceID json.RawMessage `json:"source_id,omitempty"`
	featureMeasurements
	AreaUnit string `json:"area_unit,omitempty"`
}

type featureMeasurements struct {
	PredictedIoU float32     `json:"predicted_iou"`
	Stability    float32     `json:"stability_score"`
	Area         int64       `json:"area"`
	PhysicalArea json.Number `json:"physical_area,omitempty"`
}

// quPathProperties adds what QuPath reads. It handles detections by the hundred thousand, but not annotations.
type quPathProperties struct {
	ObjectType     string         `json:"objectType"`
	Classification quPathClass    `json:"classification,omitzero"`
	Measurements   map[string]any `json:"measurements"`
	featureProperties
}

type quPathClass struct {
	Name string `json:"name"`
}

func propertiesOf(id int, m sambatch.Mask, from origin, place *geo.Reference) featureProperties {
	physical, unit := physicalArea(m.Area(), place)
	return featureProperties{
		ID: id, Class: AsText(from.Class), SourceID: from.SourceID, AreaUnit: unit,
		featureMeasurements: featureMeasurements{m.PredictedIoU, m.StabilityScore, m.Area(), json.Number(physical)},
	}
}

func (p featureProperties) forQuPath() quPathProperties {
	measurements := map[string]any{"id": p.ID, "predicted_iou": p.PredictedIoU, "stability_score": p.Stability, "area": p.Area}
	if p.AreaUnit != "" {
		measurements["area_"+p.AreaUnit] = p.PhysicalArea
	}
	return quPathProperties{"detection", quPathClass{p.Class}, measurements, p}
}

// writeGeoJSON holds one mask's outline at a time.
func writeGeoJSON(w io.Writer, img *Image) error {
	list := &listWriter{Writer: w}
	list.text(`{"type":"FeatureCollection",`)
	isMapped := img.Place.IsMapped() && !img.InPixels
	transform := geo.Transform{0, 1, 0, 0, 0, 1}
	if isMapped {
		transform = img.Place.Transform
		list.text(`"crs":{"type":"name","properties":{"name":`)
		list.compact(img.Place.System.Name())
		list.text("}},")
	}
	list.text(`"features":[`)
	origins, separator := img.origins(), "\n"
	var geometry []byte
	for i, m := range img.Masks {
		shapes := RLEOf(m).Shapes(img.Simplify)
		if len(shapes) == 0 {
			continue
		}
		id := img.idOf(i)
		properties := propertiesOf(id, m, origins.of(id), img.Place)
		list.text(`%s{"type":"Feature","properties":`, separator)
		if isMapped {
			list.compact(properties)
		} else {
			list.compact(properties.forQuPath())
		}
		geometry = appendGeometry(geometry[:0], shapes, transform)
		list.text(`,"geometry":%s}`, geometry)
		separator = ",\n"
	}
	list.text("\n]}\n")
	return list.err
}

func appendGeometry(text []byte, shapes []mask.Shape, transform geo.Transform) []byte {
	appendShape := func(text []byte, shape mask.Shape) []byte {
		return appendList(text, shape, func(text []byte, ring []image.Point) []byte { return appendRing(text, ring, transform) })
	}
	if len(shapes) == 1 {
		text = appendShape(append(text, `{"type":"Polygon","coordinates":`...), shapes[0])
	} else {
		text = appendList(append(text, `{"type":"MultiPolygon","coordinates":`...), shapes, appendShape)
	}
	return append(text, '}')
}

// appendRing closes the ring. RFC 7946 wants outlines anticlockwise, so a transform that mirrors has it reversed.
func appendRing(text []byte, ring []image.Point, transform geo.Transform) []byte {
	ring = append(ring, ring[0])
	if transform.Determinant() < 0 {
		slices.Reverse(ring)
	}
	return appendList(text, ring, func(text []byte, corner image.Point) []byte {
		x, y := transform.ToMap(float64(corner.X), float64(corner.Y))
		text = strconv.AppendFloat(append(text, '['), x, 'f', -1, 64)
		text = strconv.AppendFloat(append(text, ','), y, 'f', -1, 64)
		return append(text, ']')
	})
}

func appendList[T any](text []byte, items []T, appendItem func([]byte, T) []byte) []byte {
	text = append(text, '[')
	for i, item := range items {
		if i > 0 {
			text = append(text, ',')
		}
		text = appendItem(text, item)
	}
	return append(text, ']')
}

// physicalArea gives an area in the file's units, or two empty strings. Ten digits hide the noise of the product.
func physicalArea(pixels int64, place *geo.Reference) (area, unit string) {
	if !place.HasArea() {
		return "", ""
	}
	return strconv.FormatFloat(float64(pixels)*place.PixelArea, 'g', 10, 64), place.AreaUnit
}
