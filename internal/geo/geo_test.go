package geo

import (
	"encoding/json"
	"image"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/sambatch/sambatch/internal/imageio/tiff"
)

// The files in testdata are from `scripts/geo_check.py --fixtures`.
func fixture(t *testing.T, name string) *Reference {
	t.Helper()
	reference, err := ReadFile("testdata/" + name + ".tif")
	if err != nil {
		t.Fatal(err)
	}
	return reference
}

func TestTransformsAreGDALs(t *testing.T) {
	var wanted map[string]Transform
	data, _ := os.ReadFile("testdata/transforms.json")
	if err := json.Unmarshal(data, &wanted); err != nil || len(wanted) == 0 {
		t.Fatal(err)
	}
	for name, want := range wanted {
		got := fixture(t, name).Transform
		for i := range want {
			if !(math.Abs(got[i]-want[i]) <= 1e-15*math.Abs(want[i])) {
				t.Errorf("%s: %v, and not %v", name, got, want)
			}
		}
		if column, row := got.ToPixels(got.ToMap(39_999, 0.25)); column != 39_999 || row != 0.25 {
			t.Errorf("%s: came back as %v, %v", name, column, row)
		}
	}
}

func TestSystemsAndAreas(t *testing.T) {
	const conic = " +lat_0=41 +lon_0=-91 +lat_1=33 +lat_2=48 +x_0=100 +y_0=200 +datum="
	for name, want := range map[string]struct {
		system string
		area   float64
		unit   string
	}{
		"north_up":     {"urn:ogc:def:crs:EPSG::32633", 0.125, "m2"},
		"rotated":      {"urn:ogc:def:crs:EPSG::32633", 0.09, "m2"},
		"south_up":     {"urn:ogc:def:crs:EPSG::2263", 4, "us-ft2"},
		"degrees":      {"urn:ogc:def:crs:OGC:1.3:CRS84", 0, ""},
		"web_mercator": {"urn:ogc:def:crs:EPSG::3857", 0, ""},
		"albers":       {"+proj=aea" + conic + "WGS84 +units=m", 0.125, "m2"},
		"lambert":      {"+proj=lcc" + conic + "NAD83 +units=m", 0.125, "m2"},
		"azimuthal":    {"+proj=laea +lat_0=50 +lon_0=11 +x_0=7 +y_0=9 +datum=WGS84", 0.125, "m2"},
		"transverse":   {"+proj=tmerc +lat_0=1 +lon_0=14 +k_0=0.9999 +x_0=7 +y_0=9 +a=6378000 +rf=298", 0.125, "m2"},
		"sinusoidal":   {"+proj=sinu +lon_0=0 +x_0=0 +y_0=0 +a=6371007.181 +b=6371007.181", 0.125, "m2"},
		"unnamed":      {"LOCAL_CS", 0.125, "m2"},
		"ome":          {"LOCAL_CS", 0.125, "um2"},
		"imagej":       {"LOCAL_CS", 0.125, "um2"},
		"printed":      {"LOCAL_CS", 0, ""},
	} {
		got := fixture(t, name)
		isSameArea := math.Abs(got.PixelArea-want.area) < 1e-12 && got.AreaUnit == want.unit
		if !strings.HasPrefix(got.System.Name(), want.system) || !isSameArea || got.Unread != "" {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestWhatIsNotReadIsNamed(t *testing.T) {
	placed := func(tags tiff.GeoTags, orientation int) *Reference {
		return referenceOf(tiff.Placement{GeoTags: tags, Size: image.Pt(9, 9), Orientation: orientation})
	}
	tie := []float64{0, 0, 0, 5, 5, 0}
	turned := placed(tiff.GeoTags{PixelScale: []float64{1, 1, 0}, TiePoints: tie}, 6)
	for says, got := range map[string]*Reference{
		"ground control points": fixture(t, "control_points"),
		"RPCs":                  referenceOf(tiff.Placement{HasRPCs: true}),
		"negative height":       placed(tiff.GeoTags{PixelScale: []float64{1, -1, 0}, TiePoints: tie}, 1),
		"damaged":               placed(tiff.GeoTags{PixelScale: []float64{math.NaN(), 1, 0}, TiePoints: tie}, 1),
		"are damaged":           placed(tiff.GeoTags{Matrix: make([]float64, 16)}, 1),
		"--exif ignore":         turned.Upright(false),
	} {
		if got.IsMapped() || !strings.Contains(got.Unread, says) {
			t.Errorf("%s: %+v", says, got)
		}
	}
	if !turned.Upright(true).IsMapped() {
		t.Error("the stored pixels have no place")
	}
}

func TestSidecars(t *testing.T) {
	folder := t.TempDir()
	for name, text := range map[string]string{
		"a.tfw": "", "b.jgw": "", "c.tif.aux.xml": "<PAMDataset><GeoTransform>", "d.tif.aux.xml": "<PAMDataset><Histograms>",
	} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	// Each has whether a file is named for an image without tags, and for one with them.
	for name, want := range map[string][2]bool{"a.tif": {true, false}, "b.jpeg": {true, false}, "c.tif": {true, true}, "d.tif": {}} {
		path := filepath.Join(folder, name)
		if got := [2]bool{Sidecar(path, false) != "", Sidecar(path, true) != ""}; got != want {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestCodeOf(t *testing.T) {
	for name, want := range map[string]int{
		"EPSG:32633": 32633, "urn:ogc:def:crs:EPSG::2263": 2263, "urn:ogc:def:crs:EPSG:6.6:4269": 4269, "ESRI:102003": 0,
		"http://www.opengis.net/def/crs/EPSG/0/3857": 3857, "urn:ogc:def:crs:OGC:1.3:CRS84": WGS84,
	} {
		if got := CodeOf(name); got != want {
			t.Errorf("%s: %d", name, got)
		}
	}
}

func FuzzRead(f *testing.F) {
	files, _ := filepath.Glob("testdata/*.tif")
	for _, name := range files {
		data, _ := os.ReadFile(name)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		read, restored := Read(data), &Reference{}
		stored, err := json.Marshal(read)
		if err != nil || json.Unmarshal(stored, restored) != nil || !reflect.DeepEqual(read, restored) {
			t.Fatalf("a journal would not keep %+v: %v", read, err)
		}
	})
}
