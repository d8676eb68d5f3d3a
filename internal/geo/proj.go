package geo

import (
	"cmp"
	"fmt"
	"strconv"
)

// This file spells the commonest user-defined systems in PROJ's syntax. It gives up at anything that it does not know,
// since a definition that is nearly right would put objects in the wrong place.

// parameter is one of PROJ's, and the GeoKeys that may hold it.
type parameter struct {
	name string
	keys []int
}

var (
	latitude  = parameter{"lat_0", []int{3081, 3085, 3089}}
	longitude = parameter{"lon_0", []int{3080, 3084, 3088}}
	parallel1 = parameter{"lat_1", []int{3078}}
	parallel2 = parameter{"lat_2", []int{3079}}
	scaleAt   = parameter{"k_0", []int{3092, 3093}}
	easting   = parameter{"x_0", []int{3082, 3086, 3090}}
	northing  = parameter{"y_0", []int{3083, 3087, 3091}}
)

// methods is keyed by GeoTIFF's codes for them.
var methods = map[int]struct {
	name       string
	parameters []parameter
}{
	1:  {"tmerc", []parameter{latitude, longitude, scaleAt, easting, northing}},
	8:  {"lcc", []parameter{latitude, longitude, parallel1, parallel2, easting, northing}},
	10: {"laea", []parameter{latitude, longitude, easting, northing}},
	11: {"aea", []parameter{latitude, longitude, parallel1, parallel2, easting, northing}},
	24: {"sinu", []parameter{longitude, easting, northing}},
}

// definition returns "" for a system that it cannot spell.
func (k geoKeys) definition() string {
	projection, earth := k.projection(), k.earth()
	isUsual := k.codes[keyLinearUnit] == metre && cmp.Or(k.codes[keyAngularUnit], degree) == degree
	if projection == "" || earth == "" || !isUsual {
		return ""
	}
	return projection + " " + earth + " +units=m +no_defs"
}

func (k geoKeys) projection() string {
	const northernZones, southernZones, zones = 16000, 16100, 60
	switch code := k.codes[keyProjection]; {
	case code > northernZones && code <= northernZones+zones:
		return fmt.Sprintf("+proj=utm +zone=%d", code-northernZones)
	case code > southernZones && code <= southernZones+zones:
		return fmt.Sprintf("+proj=utm +zone=%d +south", code-southernZones)
	}
	method, isKnown := methods[k.codes[keyMethod]]
	if !isKnown {
		return ""
	}
	text := "+proj=" + method.name
	for _, p := range method.parameters {
		value, found := k.firstNumber(p.keys)
		if !found {
			return ""
		}
		text += " +" + p.name + "=" + plain(value)
	}
	return text
}

func (k geoKeys) firstNumber(keys []int) (value float64, found bool) {
	for _, key := range keys {
		if value, found = k.numbers[key]; found {
			break
		}
	}
	return value, found
}

// earth gives a datum that PROJ knows by name, or the ellipsoid of a file that names no datum.
func (k geoKeys) earth() string {
	const datumAfterSystem = 2000 // EPSG numbers a datum so much higher than its geographic system
	_, isShifted := k.numbers[keyDatumShift]
	if isShifted || k.numbers[keyMeridianLongitude] != 0 || cmp.Or(k.epsg(keyMeridian), greenwich) != greenwich {
		return ""
	}
	system := k.epsg(keyGeographic)
	if datum := k.epsg(keyDatum); system == 0 && datum != 0 {
		system = datum - datumAfterSystem
	}
	major := k.numbers[keySemiMajor]
	switch {
	case system != 0:
		return map[int]string{WGS84: "+datum=WGS84", 4269: "+datum=NAD83", 4267: "+datum=NAD27"}[system]
	case major > 0 && k.numbers[keyInverseFlattening] > 0:
		return "+a=" + plain(major) + " +rf=" + plain(k.numbers[keyInverseFlattening])
	case major > 0 && k.numbers[keySemiMinor] > 0:
		return "+a=" + plain(major) + " +b=" + plain(k.numbers[keySemiMinor])
	}
	return ""
}

func plain(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }
