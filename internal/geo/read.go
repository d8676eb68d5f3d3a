package geo

import (
	"io"
	"math"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sambatch/sambatch/internal/imageio/tiff"
)

var otherFormats = regexp.MustCompile(`(?i)^\.(jpe?g|jfif|png|bmp|webp|gif|hei[cf]|avif|mpo)$`)

// MayBeTIFF goes by a file's name, which spares opening a million photos to find no tags in them.
func MayBeTIFF(name string) bool { return !otherFormats.MatchString(path.Ext(name)) }

// ReadFile reads a file's tags, and none of its pixels.
func ReadFile(name string) (*Reference, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return &Reference{}, nil // opening a pipe could keep the run waiting
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	source := &fileSource{file: file, size: uint64(info.Size())}
	reference := referenceOf(tiff.ReadPlacement(source))
	if source.err != nil {
		return nil, source.err
	}
	return reference, nil
}

// Read is ReadFile for a file in memory.
func Read(data []byte) *Reference { return referenceOf(tiff.ReadPlacement(tiff.Bytes(data))) }

// fileSource is a tiff.Source that keeps its last error.
type fileSource struct {
	file io.ReaderAt
	size uint64
	err  error
}

func (s *fileSource) Section(start, length uint64) []byte {
	if start > s.size || length > s.size-start {
		return nil
	}
	part := make([]byte, length)
	if count, err := s.file.ReadAt(part, int64(start)); count < len(part) {
		s.err = err
		return nil
	}
	return part
}

var xmpTurns = regexp.MustCompile(`tiff:Orientation(="|>)[2-8]`)

func referenceOf(p tiff.Placement) *Reference {
	keys := keysOf(p.GeoTags)
	transform, unread := transformOf(p, keys)
	if transform == (Transform{}) {
		r := &Reference{Unread: unread}
		r.PixelArea, r.AreaUnit = microscopePixelArea(p)
		return r
	}
	r := &Reference{
		Transform: transform, Width: p.Size.X, Height: p.Size.Y, System: keys.system(), Tags: p.GeoTags,
		IsTurned: p.Orientation >= 2 && p.Orientation <= 8 || p.Orientation == 0 && xmpTurns.Match(p.XMP),
	}
	r.Tags.Text = slices.Clone(p.Text) // so that it does not keep a whole file in memory
	if unit := keys.unitForAreas(); unit != "" {
		r.PixelArea, r.AreaUnit = math.Abs(transform.Determinant()), unit+"2"
	}
	return r
}

const (
	warpIt  = "make a plain GeoTIFF of it with `gdalwarp in.tif out.tif`"
	saveIt  = "write it into a GeoTIFF's tags with `gdal_translate in out.tif`"
	damaged = "its GeoTIFF tags are damaged; export it again"
)

// transformOf prefers a tie point with a scale to a matrix, as GDAL does.
func transformOf(p tiff.Placement, keys geoKeys) (t Transform, unread string) {
	scale, tie, matrix := p.PixelScale, p.TiePoints, p.Matrix
	hasScale := len(scale) >= 2 && scale[0] != 0 && scale[1] != 0 && len(tie) >= 6
	switch {
	case p.IsCutOff || !areFinite(slices.Concat(scale, tie, matrix, p.Doubles)...):
		return t, damaged
	case hasScale && scale[1] < 0:
		return t, "its pixels have a negative height, which programs read in opposite ways; " + warpIt
	case hasScale:
		t = Transform{tie[3] - float64(tie[0]*scale[0]), scale[0], 0, tie[4] + float64(tie[1]*scale[1]), 0, -scale[1]}
	case len(matrix) == 16:
		t = Transform{matrix[3], matrix[0], matrix[1], matrix[7], matrix[4], matrix[5]}
	case len(tie) > 0:
		return t, "it is placed by ground control points, which sambatch does not read; " + warpIt
	case p.HasRPCs:
		return t, "it is placed by a camera model (RPCs), which sambatch does not read; " + warpIt
	case len(matrix) > 0:
		return t, damaged
	default:
		return t, ""
	}
	if keys.codes[keyRasterType] == pixelIsPoint {
		// The tags then give the centre of the first pixel.
		t[0], t[3] = t.ToMap(-0.5, -0.5)
	}
	farX, farY := t.ToMap(float64(p.Size.X), float64(p.Size.Y))
	if !areFinite(farX, farY, t.Determinant(), 1/t.Determinant()) {
		return Transform{}, damaged
	}
	return t, ""
}

var auxiliaryPlace = regexp.MustCompile(`<(GeoTransform|GCPList|SourceGCPs|SRS)[\s>]`)

// Sidecar says, with a remedy, that GIS programs would place an image by a file beside it. It is empty if none does.
// A world file counts only for an image that is not mapped, while GDAL puts its .aux.xml before any tags.
func Sidecar(image string, isMapped bool) string {
	found := func(name string) string {
		return "it is placed by " + name + ", which sambatch does not read; " + saveIt
	}
	if auxiliaryPlace.Match(startOfFile(image + ".aux.xml")) {
		return found(image + ".aux.xml")
	}
	extension := strings.ToLower(path.Ext(image))
	if isMapped || len(extension) < 3 {
		return ""
	}
	stem := image[:len(image)-len(path.Ext(image))]
	for _, ending := range []string{extension[:2] + extension[len(extension)-1:] + "w", extension + "w", ".wld", ".tab"} {
		for _, name := range []string{stem + ending, stem + strings.ToUpper(ending)} {
			if _, err := os.Stat(name); err == nil {
				return found(name)
			}
		}
	}
	return ""
}

// startOfFile returns nothing for a file that cannot be read.
func startOfFile(name string) []byte {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 64<<10)) // less will do
	return start
}
