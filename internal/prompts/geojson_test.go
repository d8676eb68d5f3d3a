package prompts

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/sambatch/sambatch/internal/geo"
)

var utm33 = geo.System{EPSG: 32633, Kind: geo.Projected}

// East and west overlap by 20 metres. Turned has its columns running north-east.
var testRasters = map[string]*geo.Reference{
	"west.tif":    {Transform: geo.Transform{1000, 1, 0, 2000, 0, -1}, Width: 100, Height: 100, System: utm33},
	"east.tif":    {Transform: geo.Transform{1080, 1, 0, 2000, 0, -1}, Width: 100, Height: 100, System: utm33},
	"turned.tif":  {Transform: geo.Transform{5000, 1, 1, 5000, 1, -1}, Width: 100, Height: 100, System: utm33},
	"zone34.tif":  {Transform: geo.Transform{1000, 1, 0, 2000, 0, -1}, Width: 9, Height: 9, System: geo.System{EPSG: 32634}},
	"custom.tif":  {Transform: geo.Transform{0, 1, 0, 90, 0, -1}, Width: 99, Height: 99, System: geo.System{Kind: geo.Projected}},
	"degrees.tif": {Transform: geo.Transform{15, 0.01, 0, 42, 0, -0.01}, Width: 99, Height: 99, System: geo.System{EPSG: 4326}},
	"gcps.tif":    {Unread: "it has ground control points"},
}

func parseGeoJSON(name, images, coordinates, text string) (*Set, error) {
	locate := func(image string) (*geo.Reference, string, error) { return testRasters[image], "", nil }
	r := newReader(name, "images", strings.Fields(images), Options{Locate: locate, Reading: Reading{Coordinates: coordinates}})
	err := r.readWith(func() error { return r.parse(literal(text)) })
	return r.Set, err
}

func describeGeoJSON(set *Set) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(set.ByImage)) {
		for _, o := range set.ByImage[name].Objects {
			parts = append(parts, fmt.Sprint(name, " ", set.ClassNames()[o.Class], " ", o.Prompt.Box, o.Prompt.Points, o.Fields))
			if o.Fractions {
				parts = append(parts, "fractions")
			}
		}
	}
	for _, skipped := range set.Skipped {
		parts = append(parts, fmt.Sprint(skipped.Line, ": ", skipped.Reason))
	}
	return strings.NewReplacer(" false", "", "<nil> ", "", " []", "", "&", "").Replace(strings.Join(parts, "; "))
}

func feature(kind, coordinates, properties string) string {
	return fmt.Sprintf(`{"type":"Feature","properties":{%s},"geometry":{"type":%q,"coordinates":%s}}`, properties, kind, coordinates)
}

func collection(system string, features ...string) string {
	if system != "" {
		system = fmt.Sprintf(`,"crs":{"type":"name","properties":{"name":%q}}`, system)
	}
	return `{"type":"FeatureCollection","features":[` + strings.Join(features, ",\n") + "]" + system + "}"
}

var geoJSONCases = func() map[string]struct{ name, images, coordinates, text, want, refusal string } {
	point := func(position string) string { return feature("Point", position, "") }
	inWest, quPath := point("[1010,1980,55]"), `"objectType":"annotation","classification":{"names":["Tumor","Positive"]}`
	const west, square = "west.tif object [{10 20}]", "[[[1,2],[9,2],[9,8],[1,8],[1,2]]]"
	return map[string]struct{ name, images, coordinates, text, want, refusal string }{
		"the only image":     {images: "west.tif", text: collection("EPSG:32633", inWest), want: west},
		"named .json":        {name: "p.json", images: "west.tif", text: inWest + "\n" + inWest, want: west + "; " + west},
		"a bare geometry":    {name: "p.json", images: "west.tif", text: `{"coordinates":[1010,1980],"type":"Point"}`, want: west},
		"in the first pixel": {images: "west.tif", text: point("[1000.5,1999.5]"), want: "west.tif object [{0.5 0.5}]"},
		"in degrees":         {images: "degrees.tif", text: point("[15.1,41.8]"), want: "degrees.tif object [{10 20}]"},
		"bounds in pixels": {
			images: "turned.tif", text: feature("Polygon", "[[[5020,5000],[5040,5020],[5070,4990],[5050,4970],[5020,5000]]]", `"class":"oak","id":"a","score":0.5`),
			want: `turned.tif oak {10 10 30 40}{"id":"a","score":0.5}`,
		},
		"the raster with most room": {
			images: "west.tif east.tif a.png",
			text:   collection("", point("[1085,1950]"), point("[1095,1950]"), point("[1500,1950]"), feature("LineString", "[[1,2],[3,4]]", "")),
			want: "east.tif object [{15 50}]; west.tif object [{85 50}]; 3: this feature lies outside all rasters; " +
				"4: this feature has neither a point nor a polygon",
		},
		"by the file's name": {name: "west.tif.geojson", images: "west.tif east.tif", text: point("[1095,1950]"), want: "west.tif object [{95 50}]"},
		"by a property":      {images: "a.png b.png", text: feature("Polygon", square, `"image":"b.png"`), want: "b.png object {1 2 9 8}"},
		"QuPath": {
			name: "a.geojson", images: "a.ome.tif b.png", text: "[" + feature("MultiPoint", "[[1,2],[3,4]]", quPath) + "]",
			want: "a.ome.tif Tumor: Positive [{1 2}]; a.ome.tif Tumor: Positive [{3 4}]",
		},
		"QuPath on a map":   {images: "west.tif", text: feature("Polygon", square, quPath), want: "west.tif Tumor: Positive {1 2 9 8}"},
		"said to be pixels": {images: "gcps.tif", coordinates: "pixels", text: point("[1,2]"), want: "gcps.tif object [{1 2}]"},
		"vouched for":       {images: "custom.tif", coordinates: "map", text: collection("EPSG:3035", point("[1,2]")), want: "custom.tif object [{1 88}]"},
		"our own lines": {
			name: "p.jsonl", images: "a.png", text: `{"type":"Feature","image":"a.png","prompts":[{"box":[1,2,9,8]}],"geometry":{}}`,
			want: "a.png object {1 2 9 8}",
		},

		"another system":      {images: "west.tif", text: collection("urn:ogc:def:crs:EPSG::32634", inWest), refusal: "ogr2ogr -t_srs EPSG:32633"},
		"named in a geometry": {images: "west.tif", text: collection("", point(`[1010,1980],"crs":"EPSG:32634"`)), refusal: "ogr2ogr"},
		"no way to compare":   {images: "custom.tif", text: collection("EPSG:3035", point("[1,2]")), refusal: "cannot be compared"},
		"degrees on metres":   {images: "custom.tif", text: point("[15.1,41.8]"), refusal: "looks like longitudes and latitudes"},
		"degrees on several":  {images: "west.tif east.tif", text: point("[15.1,41.8]"), refusal: "ogr2ogr -t_srs EPSG:32633"},
		"two systems":         {images: "west.tif zone34.tif", text: inWest, refusal: "cannot be for both"},
		"no map":              {images: "a.png", text: collection("EPSG:32633", inWest), refusal: "a.png is not georeferenced"},
		"control points":      {images: "gcps.tif", text: inWest, refusal: "ground control points"},
		"all outside":         {images: "west.tif", text: point("[500,500]"), refusal: "none of its features lies on a raster"},
		"no image":            {images: "a.png b.png", text: inWest, refusal: `an "image" property`},
		"half a position":     {images: "a.png", text: collection("", inWest, point("[1]")), refusal: "line 2: the position"},
		"cut short":           {images: "a.png", text: collection("", inWest)[:60], refusal: "ends early"},
	}
}()

func TestGeoJSON(t *testing.T) {
	for title, c := range geoJSONCases {
		if c.name == "" {
			c.name = "p.geojson"
		}
		set, err := parseGeoJSON(c.name, c.images, c.coordinates, c.text)
		switch {
		case err != nil && (c.refusal == "" || !strings.Contains(err.Error(), c.refusal)):
			t.Errorf("%s: %v", title, err)
		case err == nil && (c.refusal != "" || describeGeoJSON(set) != c.want):
			t.Errorf("%s: %s", title, describeGeoJSON(set))
		}
	}
}

func FuzzGeoJSON(f *testing.F) {
	for _, c := range geoJSONCases {
		f.Add(c.text, true)
		f.Add(c.text, false)
	}
	f.Fuzz(func(t *testing.T, text string, isMapped bool) {
		text = strings.ToValidUTF8(strings.ReplaceAll(text, "\r", "\n"), "?") // as textfile gives it
		images := "a.png"
		if isMapped {
			images = "west.tif east.tif turned.tif"
		}
		set, err := parseGeoJSON("p.geojson", images, "", text)
		if err != nil {
			return
		}
		for _, img := range set.ByImage {
			for _, o := range img.Objects {
				_, err := json.Marshal(o.Prompt) // which refuses numbers that are not finite
				box := o.Prompt.Box
				isEmpty := len(o.Prompt.Points) == 0 && box == nil || box != nil && !(box.X0 < box.X1 && box.Y0 < box.Y1)
				if err != nil || isEmpty || o.Fields != "" && !json.Valid([]byte(o.Fields)) {
					t.Fatalf("%+v passed", o)
				}
			}
		}
	})
}
