package prompts

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/sambatch/sambatch"
)

var (
	geoJSONFormat = &labelFormat{"GeoJSON", ".geojson", regexp.MustCompile(
		`"features"\s*:\s*\[|"geometry"\s*:\s*\{|"type"\s*:\s*"(Feature|FeatureCollection|(Multi)?(Point|Polygon))"`)}
	collectionStart = regexp.MustCompile(`^\s*\{\s*"type"\s*:\s*"FeatureCollection"`)
	// Our other formats pass on any field, and so may hold a piece of GeoJSON.
	otherJSONKeys = regexp.MustCompile(`(?i)"(prompts|images|annotations|categories|image_id|file_name|image|shapes)"\s*:`)
	geoJSONKeys   = regexp.MustCompile(`(?s)^[\s\[]*\{[^{\[]*("type"\s*:\s*"Feature"|"features"\s*:\s*\[\s*\{)`)
	promptsKey    = regexp.MustCompile(`(?i)"(prompts|image_id|annotations)"\s*:`)
)

// isGeoJSON takes the start of a file that is JSON of some kind.
func isGeoJSON(name string, head []byte) bool {
	switch {
	case geoJSONFormat.hasExtension(name), collectionStart.Match(head):
		return true
	case geoJSONKeys.Match(head):
		return !promptsKey.Match(head)
	}
	return geoJSONFormat.start.Match(head) && !otherJSONKeys.Match(head)
}

// geoJSONReader takes a feature collection, a list of features as QuPath exports it, or features one after another.
type geoJSONReader struct {
	*jsonReader
	file labelFile
	// system is the name in the file's "crs", or empty.
	system string
	// geometry and positions are the latest feature's, and are used again for each.
	geometry  record
	positions featurePositions
	// taken and missed count the features that gave a prompt, and those that lie outside their rasters.
	taken, missed int
	// checked has the rasters whose system is known to be the file's, and checkedAll says that all are among them.
	checked    map[string]bool
	checkedAll bool
}

// readOnlyGeoJSON is for a file that was given by itself, which may go with the only image whatever its name.
func (r *reader) readOnlyGeoJSON(source text) error {
	g := r.newGeoJSONReader(r.onlyFile())
	if inside := r.names.inFolder(); g.file.noImage != nil && len(inside) == 1 {
		g.file.image, g.file.noImage = inside[0], nil
	}
	if err := g.read(source); err != nil {
		return err
	}
	if g.taken == 0 && g.missed > 0 {
		return errors.New("none of its features lies on a raster; if they are in pixels, add --coordinates pixels, " +
			"and if they are in another reference system, convert them with ogr2ogr -t_srs")
	}
	return nil
}

func (r *reader) readGeoJSON(source text, file labelFile) error {
	return r.newGeoJSONReader(file).read(source)
}

// newGeoJSONReader also takes a.tif.geojson for a.tif, and a.geojson for a.ome.tif.
func (r *reader) newGeoJSONReader(file labelFile) *geoJSONReader {
	if stem := stemOf(file.name); errors.Is(file.noImage, errUnknown) && stem != file.name {
		image, err := r.names.findStem(stem + ".ome")
		if err != nil && path.Ext(stem) != "" {
			image, err = r.names.find(stem)
		}
		if err == nil {
			file.image, file.noImage = image, nil
		}
	}
	r.hasGeoJSON = true
	return &geoJSONReader{jsonReader: &jsonReader{reader: r}, file: file, checked: map[string]bool{}}
}

// read goes through the file twice, since the reference system may stand after the features.
func (g *geoJSONReader) read(source text) error {
	if err := g.eachFeature(source, nil); err != nil {
		return err
	}
	return g.eachFeature(source, func(feature []byte, line int) error { return atLine(line, g.addFeature(feature, line)) })
}

// eachFeature only notes the reference system if visit is nil.
func (g *geoJSONReader) eachFeature(source text, visit func(feature []byte, line int) error) error {
	g.scanner = newScanner(source, g.memory)
	list := func() error {
		if visit == nil {
			return g.scanner.passValue()
		}
		return g.scanner.list(func(line int) error { return visit(g.scanner.raw, line) })
	}
	for {
		next, err := g.scanner.peek()
		switch {
		case errors.Is(err, errEndsEarly):
			return nil
		case err != nil:
		case next == '[':
			err = list()
		default:
			line := g.scanner.line
			var isCollection bool
			isCollection, err = g.readObject(list)
			if err == nil && !isCollection && visit != nil {
				err = visit(g.topLevel, line)
			}
		}
		if err != nil {
			return err
		}
	}
}

// readObject gives a collection's features to list, and leaves the object's other members in topLevel.
func (g *geoJSONReader) readObject(list func() error) (isCollection bool, err error) {
	g.topLevel = append(g.topLevel[:0], '{')
	err = g.scanner.object(func(key []byte) (err error) {
		if isKey(key, "features") {
			isCollection = true
			return list()
		}
		isSystem := isKey(key, "crs")
		if g.topLevel, err = appendAllWithin(g.memory, g.topLevel, key, []byte(":")); err != nil {
			return err
		}
		line, err := g.scanner.value()
		if err == nil && isSystem {
			err = atLine(line, g.noteSystem(g.scanner.raw))
		}
		if err != nil {
			return err
		}
		g.topLevel, err = appendAllWithin(g.memory, g.topLevel, g.scanner.raw, []byte(","))
		return err
	})
	g.topLevel = append(g.topLevel, '}') // items passes over the comma before it
	return isCollection, err
}

// noteSystem reads a "crs", as GeoJSON had it before RFC 7946 and as GDAL still writes it.
func (g *geoJSONReader) noteSystem(value []byte) error {
	if value == nil || string(value) == "null" {
		return nil
	}
	var crs, properties record
	if err := cmp.Or(crs.split(value, g.memory), properties.split(crs.get("properties"), g.memory)); err != nil {
		return err
	}
	name := properties.text("name")
	if code := properties.text("code"); name == "" && code != "" {
		name = crs.text("type") + ":" + code
	}
	if value[0] == '"' {
		name = textOf(value)
	}
	switch {
	case name == "":
		return errors.New(`its "crs" names no reference system; set one with ogr2ogr -a_srs`)
	case g.system != "" && g.system != name:
		return fmt.Errorf("it has two reference systems, %.80q and %.80q; put them in separate files", g.system, name)
	}
	g.checkedAll = g.checkedAll && g.system == name
	g.system = name
	return nil
}

func (g *geoJSONReader) addFeature(feature []byte, line int) error {
	if err := g.record.split(feature, g.memory); err != nil {
		return err
	}
	if err := g.inner.split(g.record.get("properties"), g.memory); err != nil {
		return err
	}
	geometry := g.record.get("geometry")
	if g.record.find("geometry").key == nil && !strings.EqualFold(g.record.text("type"), "Feature") {
		geometry = feature
	}
	// PostGIS names the system in each geometry.
	if err := g.geometry.split(geometry, g.memory); err != nil {
		return err
	}
	if err := cmp.Or(g.noteSystem(g.record.get("crs")), g.noteSystem(g.geometry.get("crs"))); err != nil {
		return err
	}
	written := g.inner.text("image")
	err := g.positions.read(geometry, g.memory)
	if err == nil {
		err = g.addPrompts(written, line)
	}
	return g.skip(g.file.path, line, cmp.Or(written, g.file.image, stemOf(g.file.name)), err)
}

// isFromQuPath knows the features of its versions from 0.2 on.
func (g *geoJSONReader) isFromQuPath() bool {
	return g.inner.get("objectType") != nil || g.inner.get("object_type") != nil && g.inner.get("isLocked") != nil ||
		strings.HasPrefix(g.record.text("id"), "Path") && strings.HasSuffix(g.record.text("id"), "Object")
}

// addPrompts makes one prompt of a feature. But QuPath's points tool gathers many objects in one, a point for each.
func (g *geoJSONReader) addPrompts(written string, line int) error {
	name, transform, err := g.rasterOf(written)
	if err != nil {
		return err
	}
	points, outline := g.positions.inPixels(transform)
	if err := g.memory.reserve(len(points) * objectBytes); err != nil {
		return err
	}
	prompts := []sambatch.Prompt{{Points: points}}
	if outline.points > 0 {
		if prompts[0].Box, err = g.boxAround(outline); err != nil {
			return err
		}
	} else if g.isFromQuPath() {
		prompts = nil
		for i := range points {
			prompts = append(prompts, sambatch.Prompt{Points: points[i : i+1 : i+1]})
		}
	}
	object := Object{Line: line}
	if object.Class, err = g.class(g.className()); err != nil {
		return err
	}
	if object.Fields, err = g.packIDAndScore(); err != nil {
		return err
	}
	img := g.image(name, line)
	img.File = g.file.path
	g.names.anyFound = true
	g.taken++
	for _, object.Prompt = range prompts {
		if err := g.add(img, object); err != nil {
			return err
		}
	}
	return nil
}

// className reads QuPath's classification, which has several names for a derived class, or else a plain property.
func (g *geoJSONReader) className() string {
	var classification record
	_ = classification.split(g.inner.get("classification"), g.memory) // without room, the next step fails
	var names []string
	if list := classification.get("names"); isList(list) {
		for name := range items(list) {
			names = append(names, textOf(name))
		}
	}
	name := cmp.Or(classification.text("name"), strings.Join(names, ": "))
	for _, key := range []string{"class", "class_name", "classification", "label", "category"} {
		if value := g.inner.get(key); isScalar(value) {
			name = cmp.Or(name, textOf(value))
		}
	}
	return strings.TrimSpace(name)
}

func isScalar(value []byte) bool { return value != nil && !isList(value) && !isObject(value) }

func (g *geoJSONReader) packIDAndScore() (Packed, error) {
	for _, id := range [][]byte{g.inner.get("id"), g.record.get("id"), g.inner.get("fid")} {
		if isScalar(id) {
			if err := g.packer.addField([]byte(`"id"`), id); err != nil {
				return "", err
			}
			break
		}
	}
	for _, key := range []string{"score", "confidence"} {
		if score, ok := number(g.inner.get(key)); ok {
			if err := g.packer.addField([]byte(`"score"`), asJSON(score)); err != nil {
				return "", err
			}
			break
		}
	}
	return g.packer.packDraft()
}
