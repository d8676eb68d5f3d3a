package geo

import (
	"cmp"
	"encoding/xml"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/sambatch/sambatch/internal/imageio/tiff"
)

// microscopePixelArea reads OME's or ImageJ's metadata. A resolution without either is mostly a printer's 72 or 300
// dots an inch, which says nothing of the objects.
func microscopePixelArea(p tiff.Placement) (area float64, unit string) {
	var width, height length
	if strings.HasPrefix(p.Description, "ImageJ=") {
		width, height = imageJPixel(p)
	} else if strings.Contains(p.Description, "<OME") || strings.Contains(p.Description, ":OME") {
		width, height = omePixel(p.Description)
	}
	across, down := lengthUnits[width.unit], lengthUnits[height.unit]
	area = width.value * height.value * (down.metres / across.metres)
	if !(width.value > 0 && area > 0) || !areFinite(area) {
		return 0, ""
	}
	return area, across.name + "2"
}

type length struct {
	value float64
	unit  string
}

type lengthUnit struct {
	name   string
	metres float64
}

// lengthUnits is keyed by the spellings in files. The names are ASCII, which a spreadsheet shows in any encoding.
var lengthUnits = func() map[string]lengthUnit {
	units := map[string]lengthUnit{}
	for metres, spellings := range map[float64][]string{
		1e-12:  {"pm"},
		1e-10:  {"angstrom", "\u00c5", "\u212b", `\u00C5`, `\u212B`},
		1e-9:   {"nm", "nanometer", "nanometers"},
		1e-6:   {"um", "\u00b5m", "\u03bcm", "\xb5m", `\u00B5m`, `\u00b5m`, `\u03BCm`, "micron", "microns", "micrometer"},
		1e-3:   {"mm", "millimeter"},
		1e-2:   {"cm", "centimeter"},
		0.0254: {"in", "inch", "inches"},
		1:      {"m", "meter"},
		1e3:    {"km"},
	} {
		for _, spelling := range spellings {
			units[spelling] = lengthUnit{spellings[0], metres}
		}
	}
	return units
}()

var imageJUnit = regexp.MustCompile(`(?m)^(y?unit)=(.*)$`)

func imageJPixel(p tiff.Placement) (width, height length) {
	units := map[string]string{}
	for _, line := range imageJUnit.FindAllStringSubmatch(p.Description, -1) {
		units[line[1]] = strings.TrimSpace(line[2])
	}
	return length{1 / p.PixelsPerUnit[0], units["unit"]}, length{1 / p.PixelsPerUnit[1], cmp.Or(units["yunit"], units["unit"])}
}

// omePixel takes the file's first image. A size without a unit is in micrometres.
func omePixel(description string) (width, height length) {
	decoder := xml.NewDecoder(strings.NewReader(description))
	decoder.CharsetReader = func(_ string, text io.Reader) (io.Reader, error) { return text, nil }
	for {
		token, err := decoder.Token()
		if err != nil {
			return width, height
		}
		element, _ := token.(xml.StartElement)
		if element.Name.Local != "Pixels" {
			continue
		}
		attributes := map[string]string{}
		for _, attribute := range element.Attr {
			attributes[attribute.Name.Local] = strings.TrimSpace(attribute.Value)
		}
		size := func(name string) length {
			value, _ := strconv.ParseFloat(attributes[name], 64) // 0 stands for none
			return length{value, cmp.Or(attributes[name+"Unit"], "um")}
		}
		return size("PhysicalSizeX"), size("PhysicalSizeY")
	}
}
