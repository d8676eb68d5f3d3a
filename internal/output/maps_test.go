package output

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"image"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/klauspost/compress/zlib"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/geo"
	"github.com/sambatch/sambatch/internal/mask"
	"github.com/sambatch/sambatch/internal/prompts"
)

func placeOf(t *testing.T, name string) *geo.Reference {
	place, err := geo.ReadFile("../geo/testdata/" + name + ".tif")
	if err != nil {
		t.Fatal(err)
	}
	return place
}

func TestGeoJSONOnTheMapAndForQuPath(t *testing.T) {
	given := &prompts.Set{Classes: []string{`5% "oak"`}, ByImage: map[string]*prompts.Image{
		"a.tif": {Objects: []prompts.Object{{}, {Fields: `{"id":"x"}`}}},
	}}
	img := imageWith("a.tif", given, nothing, block)
	img.Place = placeOf(t, "north_up")
	const properties = `"id":2,"class":"5% \"oak\"","source_id":"x","predicted_iou":0.9,"stability_score":0.75,` +
		`"area":8,"physical_area":1,"area_unit":"m2"},"geometry":{"type":"Polygon","coordinates":`
	for inPixels, want := range map[bool]string{
		false: `"crs":{"type":"name","properties":{"name":"urn:ogc:def:crs:EPSG::32633"}},"features":[` + "\n" +
			`{"type":"Feature","properties":{` + properties +
			`[[[500001.5,4650000],[500000.5,4650000],[500000.5,4649999],[500001.5,4649999],[500001.5,4650000]]]`,
		true: `"features":[` + "\n" + `{"type":"Feature","properties":{"objectType":"detection",` +
			`"classification":{"name":"5% \"oak\""},` +
			`"measurements":{"area":8,"area_m2":1,"id":2,"predicted_iou":0.9,"stability_score":0.75},` + properties +
			`[[[3,0],[3,4],[1,4],[1,0],[3,0]]]`,
	} {
		var got strings.Builder
		img.InPixels = inPixels
		if err := writeGeoJSON(&got, img); err != nil || got.String() != `{"type":"FeatureCollection",`+want+"}}\n]}\n" {
			t.Error(got.String(), err)
		}
	}
}

func imageOfBoxes(size image.Point, boxes ...image.Rectangle) *Image {
	img := &Image{Result: sambatch.Result{Size: size}}
	for _, box := range boxes {
		var spans []mask.Span
		for x := box.Min.X; x < box.Max.X; x++ {
			spans = append(spans, mask.Span{X: x, Top: box.Min.Y, Bottom: box.Max.Y})
		}
		img.Masks = append(img.Masks, sambatch.Mask{Width: size.X, Height: size.Y, Counts: mask.FromSpans(size, spans).Counts})
	}
	return img
}

// tilesOf unpacks a label TIFF that has several tiles.
func tilesOf(t *testing.T, file []byte) (tiles [][]byte) {
	countBytes, offsetBytes := 2, 4
	if file[2] == '+' {
		countBytes, offsetBytes = 8, 8
	}
	number := func(at, length int) int {
		var padded [8]byte
		copy(padded[:], file[at:at+length])
		return int(binary.LittleEndian.Uint64(padded[:]))
	}
	entries, directory := map[int]int{}, number(offsetBytes, offsetBytes)
	for i := range number(directory, countBytes) {
		entry := directory + countBytes + i*(4+2*offsetBytes)
		entries[number(entry, 2)] = entry + 4
	}
	offsets, lengths := number(entries[324]+offsetBytes, offsetBytes), number(entries[325]+offsetBytes, offsetBytes)
	for i := range number(entries[324], offsetBytes) {
		reader, err := zlib.NewReader(bytes.NewReader(file[number(offsets+i*offsetBytes, offsetBytes):][:number(lengths+4*i, 4)]))
		if err != nil {
			t.Fatal(err)
		}
		tile, err := io.ReadAll(reader)
		if err != nil {
			t.Fatal(err)
		}
		tiles = append(tiles, tile)
	}
	return tiles
}

func TestLabelTIFFHasTheSmallestMaskAndTheSourcesPlace(t *testing.T) {
	// They are in order of size. One has whole columns, whose runs go on from each to the next.
	boxes := []image.Rectangle{image.Rect(250, 250, 260, 260), {}, image.Rect(590, 0, 800, 9), image.Rect(200, 0, 300, 300)}
	img := imageOfBoxes(image.Pt(800, 300), boxes...)
	img.Place = placeOf(t, "rotated_point")
	img.Place.Width, img.Place.Height = 800, 300
	for _, limits := range []tiffLimits{usualTIFFLimits, {held: 0, classic: 1000}, {held: 1500, classic: 1 << 20}} {
		var file bytes.Buffer
		if err := writeLabelTIFF(&file, img, limits); err != nil {
			t.Fatal(err)
		}
		data := file.Bytes()
		if got := geo.Read(data); !reflect.DeepEqual(got, img.Place) || (data[2] == '+') != (limits.classic == 1000) {
			t.Fatalf("%v: %q, %+v", limits, data[:4], got)
		}
		tiles := tilesOf(t, data)
		for i := range 800 * 300 {
			x, y, want := i%800, i/800, 0
			for number := len(boxes); number > 0; number-- {
				if image.Pt(x, y).In(boxes[number-1]) {
					want = number
				}
			}
			if got := binary.LittleEndian.Uint32(tiles[y/256*4+x/256][4*(y%256*256+x%256):]); int(got) != want {
				t.Fatalf("%v: %d at %d, %d, and not %d", limits, got, x, y, want)
			}
		}
		for _, length := range []int{3, 100, len(data) - 1, len(data)} {
			if LooksTruncated("a.tif", io.NewSectionReader(bytes.NewReader(data), 0, int64(length))) != (length < len(data)) {
				t.Errorf("%d of %d bytes", length, len(data))
			}
		}
	}
}

// BenchmarkMaps writes both kinds for squares of 25 pixels, strewn at one density over areas a factor of ten apart.
func BenchmarkMaps(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		side, random := int(40_000*math.Sqrt(float64(count)/100_000)), rand.New(rand.NewPCG(1, 2))
		boxes := make([]image.Rectangle, count)
		for i := range boxes {
			boxes[i] = image.Rect(0, 0, 25, 25).Add(image.Pt(random.IntN(side-25), random.IntN(side-25)))
		}
		img := imageOfBoxes(image.Pt(side, side), boxes...)
		for name, write := range map[string]func() error{
			"geojson":   func() error { return writeGeoJSON(io.Discard, img) },
			"labeltiff": func() error { return writeLabelTIFF(io.Discard, img, usualTIFFLimits) },
		} {
			b.Run(fmt.Sprint(name, "/", count), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if err := write(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
