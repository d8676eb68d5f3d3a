package prompts

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/sambatch/sambatch/internal/errkind"
)

// foreign is a format that is not read, and is known only so that a refusal can name it.
type foreign struct {
	name, remedy string
	// path must match the file's path, and each of signs the start of its text.
	path  string
	signs []string
}

const (
	saveAsCSV   = "save it as CSV, with the columns image, left, top, right, bottom and class"
	useDatumaro = "convert it to COCO, as Datumaro's `datum convert` does"
	// A number and what follows it, in a line of text.
	spaced, listed = `[-+.\deE]+[ \t]+`, `[-+.\deE]+, ?`
)

var foreignFormats = []foreign{
	{name: "an Excel or OpenDocument workbook", remedy: "save it as CSV", path: `\.(xls[xmb]?|ods|numbers)$`},
	{name: "an archive", remedy: "unpack it, and name the labels inside", path: `\.(zip|tar|gz|tgz|bz2|xz|zst|7z|rar)$`},
	{name: "a Parquet or Arrow table", remedy: saveAsCSV, path: `\.(parquet|arrow|feather)$`},
	{name: "a TFRecord file", remedy: useDatumaro, path: `\.(tf)?records?(-\d+-of-\d+)?$`},
	{name: "a MATLAB, NumPy, HDF5 or pickle file", remedy: saveAsCSV, path: `\.(mat|np[yz]|h5|hdf5|pkl|pickle)$`},
	{name: "a shapefile or GeoPackage", remedy: "convert it with `ogr2ogr prompts.geojson FILE`", path: `\.(shp|gpkg)$`},
	{
		name: "CVAT's own XML", remedy: "export the task from CVAT as COCO, YOLO or Pascal VOC",
		signs: []string{`<annotations>`, `<(meta|image|track)[\s>]`},
	},
	{name: "the XML of MIT's LabelMe", remedy: useDatumaro, signs: []string{`<annotation>`, `<polygon>`, `<pt>`}},
	{
		name: "Label Studio's JSON", remedy: "export the project from Label Studio as COCO, YOLO or Pascal VOC",
		signs: []string{`"(from_name|completed_by|original_width|annotation_id)"\s*:`, `"(result|annotator)"\s*:`},
	},
	{
		name: "Create ML's JSON", remedy: "export the labels as COCO, YOLO or Pascal VOC",
		signs: []string{`"annotations?"\s*:`, `"coordinates"\s*:\s*\{`},
	},
	{
		name: "a file of the VGG Image Annotator (VIA)", remedy: "export the annotations from VIA as COCO",
		signs: []string{`"_via_\w+"|"shape_attributes"|region_shape_attributes`},
	},
	{
		name: "Datumaro's JSON", remedy: useDatumaro,
		signs: []string{`"dm_format_version"|"categories"\s*:\s*\{\s*"(label|points|mask)"|"label_id"\s*:[^$]*"z_order"`},
	},
	{
		name: "Supervisely's JSON", remedy: "export the project from Supervisely as COCO, YOLO or Pascal VOC",
		signs: []string{`"classTitle"\s*:|"geometry_config"\s*:`},
	},
	{name: "a KITTI label file", remedy: useDatumaro, signs: []string{`^\s*[A-Za-z]\S* (` + spaced + `){13}[-\d]`}},
	{
		name: "a DOTA label file", remedy: "convert it to YOLO's rotated boxes, as ultralytics' convert_dota_to_yolo_obb does",
		signs: []string{`^\s*(imagesource:|(` + spaced + `){8}[A-Za-z])`},
	},
	{name: "a MOT tracking file", remedy: useDatumaro, signs: []string{`^\s*\d+, ?-?\d+, ?(` + listed + `){6,7}[-.\d]+\s`}},
}

func (f foreign) matches(path string, head []byte) bool {
	lacks := func(sign string) bool { return !regexp.MustCompile(sign).Match(head) }
	return regexp.MustCompile("(?i)"+f.path).MatchString(path) && !slices.ContainsFunc(f.signs, lacks)
}

func (f foreign) refusal() error {
	return fmt.Errorf("this looks like %s, which sambatch does not read; %s", f.name, f.remedy)
}

// foreignFormat returns the refusal of a file in one of those formats, or nil.
func foreignFormat(path string) error {
	head := headOf(path)
	for _, format := range foreignFormats {
		if format.matches(path, head) {
			return format.refusal()
		}
	}
	return nil
}

// nameFormat replaces the error of a file that could not be read, if the cause is its format.
// A file that can be read is never judged by its looks.
func nameFormat(path string, cause error) error {
	if cause == nil || errors.Is(cause, errkind.ErrNoRoom) {
		return cause
	}
	if refusal := foreignFormat(path); refusal != nil {
		return refusal
	}
	return cause
}
