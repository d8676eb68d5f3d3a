package geo

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sambatch/sambatch/internal/imageio/tiff"
)

// System is a coordinate reference system.
type System struct {
	// EPSG is its code, or 0. A system without one may have a definition in PROJ's syntax.
	EPSG int    `json:"epsg,omitempty"`
	PROJ string `json:"proj,omitempty"`
	// Kind is Projected, Geographic, or empty if the file does not say.
	Kind string `json:"kind,omitempty"`
}

// The values of Kind. Geographic coordinates are a longitude and a latitude.
const Projected, Geographic = "projected", "geographic"

// WGS84 is the code of the longitudes and latitudes that GeoJSON has by default.
const WGS84 = 4326

// IsNamed reports whether other programs can tell the system from its Name.
func (s System) IsNamed() bool { return s.EPSG != 0 || s.PROJ != "" }

// Name is for the "crs" of a GeoJSON file, in a form that GDAL reads. A system that cannot be named is called a local
// one, since a file without any name is taken to have longitudes and latitudes.
func (s System) Name() string {
	switch {
	case s.EPSG == WGS84:
		return "urn:ogc:def:crs:OGC:1.3:CRS84" // which says that the longitude comes first
	case s.EPSG != 0:
		return fmt.Sprint("urn:ogc:def:crs:EPSG::", s.EPSG)
	case s.PROJ != "":
		return s.PROJ
	}
	return `LOCAL_CS["that of the source raster",UNIT["unknown",1]]`
}

func (s System) String() string {
	switch {
	case s.EPSG != 0:
		return fmt.Sprint("EPSG:", s.EPSG)
	case s.PROJ != "":
		return strconv.Quote(s.PROJ)
	}
	return "a system without an EPSG code"
}

var (
	epsgName  = regexp.MustCompile(`(?i)^(?:urn:(?:x-)?ogc:def:crs:|https?://www\.opengis\.net/def/crs/)?EPSG[:/](?:[\d.]*[:/])?(\d+)$`)
	crs84Name = regexp.MustCompile(`(?i)\bCRS:?84$`)
)

// CodeOf returns the EPSG code in the name of a system, or 0.
func CodeOf(name string) int {
	name = strings.TrimSpace(name)
	if crs84Name.MatchString(name) {
		return WGS84
	}
	match := epsgName.FindStringSubmatch(name)
	if match == nil {
		return 0
	}
	code, _ := strconv.Atoi(match[1]) // one that is too long matches no raster's
	return code
}

// The numbers of GeoKeys, and some of their values.
const (
	keyModelType, keyRasterType                           = 1024, 1025
	keyGeographic, keyDatum, keyMeridian, keyAngularUnit  = 2048, 2050, 2051, 2054
	keySemiMajor, keySemiMinor, keyInverseFlattening      = 2057, 2058, 2059
	keyMeridianLongitude, keyDatumShift                   = 2061, 2062
	keyProjected, keyProjection, keyMethod, keyLinearUnit = 3072, 3074, 3075, 3076

	modelProjected, modelGeographic = 1, 2
	pixelIsPoint                    = 2
	userDefined                     = 32767
	metre, degree, greenwich        = 9001, 9102, 8901
	mercator, plateCarree           = 7, 17
)

// geoKeys holds the keys that have a code or a number. Those with text are only descriptions.
type geoKeys struct {
	codes   map[int]int
	numbers map[int]float64
}

func keysOf(tags tiff.GeoTags) geoKeys {
	keys := geoKeys{map[int]int{}, map[int]float64{}}
	// A header of four values is followed by as many for each key.
	for at := 4; at+4 <= len(tags.Keys) && at/4 <= int(tags.Keys[3]); at += 4 {
		key, location, value := int(tags.Keys[at]), tags.Keys[at+1], int(tags.Keys[at+3])
		if location == 0 {
			keys.codes[key] = value
		} else if location == tiff.TagGeoDoubles && value < len(tags.Doubles) {
			keys.numbers[key] = tags.Doubles[value]
		}
	}
	return keys
}

// epsg returns 0 for a key that is absent or user-defined.
func (k geoKeys) epsg(key int) int {
	if code := k.codes[key]; code < userDefined {
		return code
	}
	return 0
}

func (k geoKeys) system() System {
	switch model := k.codes[keyModelType]; {
	case model == modelProjected || model != modelGeographic && k.codes[keyProjected] != 0:
		code := k.epsg(keyProjected)
		if unit := k.codes[keyLinearUnit]; isUTM(code) && unit != 0 && unit != metre {
			return System{Kind: Projected} // the unit overrides the code's
		}
		if code != 0 {
			return System{Kind: Projected, EPSG: code}
		}
		return System{Kind: Projected, PROJ: k.definition()}
	case model == modelGeographic || model == 0 && k.codes[keyGeographic] != 0:
		return System{Kind: Geographic, EPSG: k.epsg(keyGeographic)}
	}
	return System{}
}

// isUTM knows the zones on WGS 84, ETRS89 and NAD83, which are all in metres.
func isUTM(code int) bool {
	within := func(first, last int) bool { return code >= first && code <= last }
	return within(32601, 32660) || within(32701, 32760) || within(25828, 25838) || within(26901, 26923)
}

// linearUnits has PROJ's names.
var linearUnits = map[int]string{metre: "m", 9002: "ft", 9003: "us-ft", 9036: "km"}

// stretchedSystems are the usual Mercator and plate carrée systems. Their metres are true only at the equator.
var stretchedSystems = []int{3857, 3785, 3395, 3832, 4087, 4088, 32662, 32663}

// unitForAreas is empty where an area on the map would not be that on the ground.
func (k geoKeys) unitForAreas() string {
	system, method := k.system(), k.codes[keyMethod]
	// With neither a code nor a method, the projection is in a vendor's text, which is how ArcGIS writes Web Mercator.
	isUnknown := k.epsg(keyProjected) == 0 && k.epsg(keyProjection) == 0 && k.epsg(keyMethod) == 0
	isStretched := slices.Contains(stretchedSystems, system.EPSG) || method == mercator || method == plateCarree
	switch unit := linearUnits[k.codes[keyLinearUnit]]; {
	case system.Kind != Projected || isUnknown || isStretched:
		return ""
	case unit != "":
		return unit
	case isUTM(system.EPSG):
		return linearUnits[metre]
	}
	return "map-unit"
}
