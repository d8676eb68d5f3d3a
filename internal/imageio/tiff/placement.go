package tiff

import "image"

// The tags of GeoTIFF.
const (
	TagPixelScale, TagTiePoints, TagMatrix  = 33550, 33922, 34264
	TagGeoKeys, TagGeoDoubles, TagGeoText   = 34735, 34736, 34737
	tagPixelsAcross, tagPixelsDown, tagRPCs = 282, 283, 50844
)

// GeoTags are the tags that put a GeoTIFF on a map, as the file has them.
type GeoTags struct {
	PixelScale []float64 `json:"pixel_scale,omitempty"`
	TiePoints  []float64 `json:"tie_points,omitempty"`
	Matrix     []float64 `json:"matrix,omitempty"`
	// Keys describe the reference system. Their longer values are in Doubles and Text.
	Keys    []uint16  `json:"keys,omitempty"`
	Doubles []float64 `json:"doubles,omitempty"`
	Text    []byte    `json:"text,omitempty"`
}

// Placement is what the first page says of where its pixels are, and how large.
type Placement struct {
	GeoTags
	Size image.Point
	// IsCutOff says that the file ends before the values of one of the GeoTags.
	IsCutOff bool
	// HasRPCs says that there is a satellite's camera model.
	HasRPCs bool
	// Description is where OME and ImageJ keep their metadata.
	Description string
	// PixelsPerUnit is the resolution across and down, or 0.
	PixelsPerUnit [2]float64
	// Orientation is the tag's value, or 0. Without it, XMP may give one.
	Orientation int
	XMP         []byte
}

// ReadPlacement reads only the first directory and some of its values. It is zero for anything but a TIFF.
func ReadPlacement(source Source) Placement {
	d, err := firstDirectory(source)
	if err != nil {
		return Placement{}
	}
	p := Placement{
		GeoTags: GeoTags{
			PixelScale: d.reals(TagPixelScale), TiePoints: d.reals(TagTiePoints), Matrix: d.reals(TagMatrix),
			Doubles: d.reals(TagGeoDoubles), Text: d.leading(TagGeoText),
		},
		Size:          image.Pt(d.number(tagWidth, 0), d.number(tagHeight, 0)),
		HasRPCs:       d.has(tagRPCs),
		Description:   d.text(tagDescription),
		PixelsPerUnit: [2]float64{d.real(tagPixelsAcross, 0, 0), d.real(tagPixelsDown, 0, 0)},
		Orientation:   d.number(tagOrientation, 0),
		XMP:           d.leading(tagXMP),
	}
	for _, key := range d.reals(TagGeoKeys) {
		p.Keys = append(p.Keys, uint16(key))
	}
	for _, tag := range []uint64{TagPixelScale, TagTiePoints, TagMatrix, TagGeoKeys, TagGeoDoubles, TagGeoText} {
		p.IsCutOff = p.IsCutOff || d.isCutOff(tag)
	}
	return p
}

// reals returns the start of a list of numbers. Only ground control points make a longer one.
func (d *directory) reals(tag uint64) (values []float64) {
	const most = 1024
	for i := range min(d.count(tag), most) {
		values = append(values, d.real(tag, i, 0))
	}
	return values
}
