package prompts

import (
	"errors"
	"fmt"
	"math"

	"github.com/sambatch/sambatch/internal/geo"
)

// This file finds the image that a GeoJSON feature is for, and whether its coordinates are pixels or the map's.

// Locator returns an image's georeferencing, which may be nil, and what geo.Sidecar says of it.
type Locator func(image string) (reference *geo.Reference, sidecar string, err error)

// rasters holds what is known of the images' places, for all files of a source.
type rasters struct {
	byName map[string]*geo.Reference
	// mapped lists the images that are on a map, once isListed is set.
	mapped   []string
	isListed bool
	// cells has the rasters that reach into each square of a grid. No raster is wider than a square.
	cells    map[[2]int64][]string
	cellSide float64
}

// referenceOf never returns nil without an error.
func (r *reader) referenceOf(name string) (*geo.Reference, error) {
	if known := r.rasters.byName[name]; known != nil {
		return known, nil
	}
	var reference *geo.Reference
	var sidecar string
	if r.locate != nil {
		var err error
		if reference, sidecar, err = r.locate(name); err != nil {
			return nil, err
		}
	}
	switch {
	case reference == nil, !reference.IsMapped() && reference.Unread == "":
		reference = &geo.Reference{Unread: sidecar}
	case reference.IsMapped() && sidecar != "" && len(r.Warnings) < maxWarnings:
		r.Warnings = append(r.Warnings, fmt.Sprintf("prompts were placed on %s by its own tags, but elsewhere %s", name, sidecar))
	}
	if r.rasters.byName == nil {
		r.rasters.byName = map[string]*geo.Reference{}
	}
	r.rasters.byName[name] = reference
	const referenceBytes = 1 << 10
	return reference, r.memory.reserve(referenceBytes)
}

// rasterOf returns the latest feature's image, and a transform unless the feature is in pixels.
func (g *geoJSONReader) rasterOf(written string) (name string, transform *geo.Transform, err error) {
	name, err = g.file.image, g.file.noImage
	if written != "" {
		name, err = g.names.find(written)
	}
	saysMap := g.Coordinates == "map" || g.Coordinates == "" && g.system != ""
	if !saysMap && (g.Coordinates != "" || g.isFromQuPath()) {
		return name, nil, g.withNamingAdvice(err, written)
	}
	if written == "" && err != nil {
		return g.findHolder(err)
	}
	if err != nil {
		return "", nil, err
	}
	raster, err := g.referenceOf(name)
	switch {
	case err != nil:
		return "", nil, err
	case raster.Unread != "":
		return "", nil, unreadRaster(name, raster)
	case !raster.IsMapped() && saysMap:
		return "", nil, fmt.Errorf("the features have map coordinates, but %s is not georeferenced; "+
			"if they are pixels, add --coordinates pixels", name)
	case !raster.IsMapped():
		return name, nil, nil
	}
	if err := errors.Join(g.checkSystem(name, raster), g.checkDegrees(name, raster)); err != nil {
		return "", nil, err
	}
	if _, holds := g.positions.marginIn(raster); !holds {
		g.missed++
		return "", nil, &absentError{reason: "this feature lies outside the raster"}
	}
	return name, &raster.Transform, nil
}

func unreadRaster(name string, raster *geo.Reference) error {
	return fmt.Errorf("features cannot be placed on %s: %s; or if they are in pixels, add --coordinates pixels", name, raster.Unread)
}

// withNamingAdvice explains the error of a feature that names no image, in a file that is named after none.
func (g *geoJSONReader) withNamingAdvice(err error, written string) error {
	if written != "" || !errors.Is(err, errUnknown) {
		return err
	}
	return &absentError{reason: `no image is named like the file; rename it, or give each feature an "image" property`}
}

// checkSystem refuses a file that names another system than the raster's. Where the two cannot be compared,
// --coordinates map says that they are the same.
func (g *geoJSONReader) checkSystem(name string, raster *geo.Reference) error {
	if g.system == "" || g.checked[name] {
		return nil
	}
	code, own := geo.CodeOf(g.system), raster.System
	differs := code != 0 && own.EPSG != 0 && code != own.EPSG || code == geo.WGS84 && own.Kind == geo.Projected
	isSame := code != 0 && code == own.EPSG || g.system == own.Name()
	switch {
	case differs:
		return fmt.Errorf("its features are in %.80q, but %s is in %v; %s", g.system, name, own, conversionTo(own))
	case !isSame && g.Coordinates != "map":
		return fmt.Errorf("its features are in %.80q, which cannot be compared with that of %s, %v; "+
			"if they are the same, add --coordinates map, or else %s", g.system, name, own, conversionTo(own))
	}
	g.checked[name] = true
	return g.memory.reserve(entryBytes)
}

// checkDegrees refuses what GeoJSON's standard has: longitudes and latitudes, in a file that names no system.
func (g *geoJSONReader) checkDegrees(name string, raster *geo.Reference) error {
	b := g.positions.bounds
	looksLikeDegrees := max(-b.left, b.right) <= 180 && max(-b.top, b.bottom) <= 90
	if g.system != "" || g.Coordinates == "map" || raster.System.Kind != geo.Projected || !looksLikeDegrees {
		return nil
	}
	return fmt.Errorf("this feature looks like longitudes and latitudes, but %s is in %v; %s, "+
		"or say what they are with --coordinates pixels or map", name, raster.System, conversionTo(raster.System))
}

func conversionTo(system geo.System) string {
	if !system.IsNamed() {
		return "convert them with `gdalsrsinfo -o wkt raster.tif > raster.wkt; ogr2ogr -t_srs raster.wkt new.geojson old.geojson`"
	}
	return fmt.Sprintf("convert them with `ogr2ogr -t_srs %v new.geojson old.geojson`", system)
}

// findHolder gives a feature to the raster that has the most room around it, and of equal ones to the first by name.
func (g *geoJSONReader) findHolder(noImage error) (name string, transform *geo.Transform, err error) {
	if err := g.listRasters(); err != nil {
		return "", nil, err
	}
	if len(g.rasters.mapped) == 0 {
		return "", nil, g.withNamingAdvice(noImage, "")
	}
	if err := g.checkAllSystems(); err != nil {
		return "", nil, err
	}
	first := g.rasters.mapped[0]
	if err := g.checkDegrees(first, g.rasters.byName[first]); err != nil {
		return "", nil, err
	}
	b, most := g.positions.bounds, math.Inf(-1)
	for _, candidate := range g.rasters.cells[g.rasters.cellOf((b.left+b.right)/2, (b.top+b.bottom)/2)] {
		raster := g.rasters.byName[candidate]
		if margin, holds := g.positions.marginIn(raster); holds && margin > most {
			name, transform, most = candidate, &raster.Transform, margin
		}
	}
	if transform == nil {
		g.missed++
		return "", nil, &absentError{reason: "this feature lies outside all rasters"}
	}
	return name, transform, nil
}

func (g *geoJSONReader) checkAllSystems() error {
	if g.checkedAll {
		return nil
	}
	first := g.rasters.mapped[0]
	for _, name := range g.rasters.mapped {
		raster := g.rasters.byName[name]
		if firsts := g.rasters.byName[first].System; raster.System != firsts {
			return fmt.Errorf("%s is in %v and %s in %v, so one file's coordinates cannot be for both; "+
				"name a file after each raster, or run each system's rasters by themselves", first, firsts, name, raster.System)
		}
		if err := g.checkSystem(name, raster); err != nil {
			return err
		}
	}
	g.checkedAll = true
	return nil
}

// listRasters reads the place of every image, once.
func (r *reader) listRasters() error {
	all := &r.rasters
	if all.isListed {
		return nil
	}
	var extents []bounds
	for _, name := range r.names.inFolder() {
		raster, err := r.referenceOf(name)
		switch {
		case err != nil:
			return err
		case raster.Unread != "":
			return unreadRaster(name, raster)
		case raster.IsMapped():
			extent := extentOf(raster)
			all.mapped, extents = append(all.mapped, name), append(extents, extent)
			all.cellSide = max(all.cellSide, extent.right-extent.left, extent.bottom-extent.top)
		}
	}
	all.cells, all.isListed = map[[2]int64][]string{}, true
	for i, extent := range extents {
		// A cell more on each side finds a raster for a polygon whose centre is just outside it.
		centre := all.cellOf((extent.left+extent.right)/2, (extent.top+extent.bottom)/2)
		for neighbour := range int64(9) {
			cell := [2]int64{centre[0] + neighbour%3 - 1, centre[1] + neighbour/3 - 1}
			all.cells[cell] = append(all.cells[cell], all.mapped[i])
		}
	}
	return nil
}

func (r *rasters) cellOf(x, y float64) [2]int64 {
	return [2]int64{int64(math.Floor(x / r.cellSide)), int64(math.Floor(y / r.cellSide))}
}

func extentOf(raster *geo.Reference) (extent bounds) {
	for corner := range 4 {
		extent.add(raster.Transform.ToMap(float64(corner%2*raster.Width), float64(corner/2*raster.Height)))
	}
	return extent
}
