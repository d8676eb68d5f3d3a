package job

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sambatch/sambatch/internal/errkind"
	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/geo"
	"github.com/sambatch/sambatch/internal/inputs"
	"github.com/sambatch/sambatch/internal/output"
)

// This file keeps each image's place, which is its georeferencing and the size of its pixels, in its record. From there
// it serves files that are built from stored masks, and a merge, which has no images.

func isPlaced(kind *output.Kind) bool { return kind.IsPlaced }

func mayHavePlace(entry inputs.Entry) bool {
	if entry.Member > 0 {
		return geo.MayBeTIFF(entry.Name)
	}
	return geo.MayBeTIFF(entry.Path)
}

// lacksPlace reports whether this job needs an image's place, and the record does not have it.
func (j *Job) lacksPlace(record *folder.Record, entry inputs.Entry) bool {
	isNeeded := j.placesPrompts || j.Saves(output.Table.Name) || slices.ContainsFunc(j.kinds, isPlaced)
	return isNeeded && record.Place == nil && mayHavePlace(entry)
}

// notePlace is for an image whose file may have changed. A place that the record has is kept up to date, even if
// this job has no use for it, since earlier results depend on it.
func (j *Job) notePlace(t *task) {
	if t.record.Place == nil && !j.lacksPlace(t.record, t.entry) {
		return
	}
	t.record.Place = t.memberPlace
	if t.entry.Member == 0 {
		t.record.Place, _ = geo.ReadFile(t.entry.Path) // checkPlace fails the image if that matters
	}
}

// notePlaceSettings is for any image. It fills in the place of one that an earlier run had no use for.
func (j *Job) notePlaceSettings(record *folder.Record, entry inputs.Entry) {
	if entry.Member == 0 && j.lacksPlace(record, entry) {
		j.notePlace(&task{record: record, entry: entry})
	}
	if j.Saves(output.GeoJSON.Name) {
		record.InPixels = j.GeoJSONCoordinates == "pixels" && record.UprightPlace().IsMapped()
	}
}

// checkPlace comes before an image's files are written. It warns where they will not lie on the map as the image does.
func (r *running) checkPlace(t *task) error {
	if !slices.ContainsFunc(t.lacking, isPlaced) {
		return nil
	}
	if r.lacksPlace(t.record, t.entry) {
		return errkind.Mark(errors.New("its georeferencing could not be read; run again"), output.ErrUnfit)
	}
	place := cmp.Or(t.record.UprightPlace(), &geo.Reference{})
	sidecar := sidecarOf(t.entry, place)
	switch {
	case !place.IsMapped() && place.Unread+sidecar != "":
		r.notice(fmt.Sprintf("the results of %s are in pixels, and not on a map: %s", t.entry.Name, cmp.Or(place.Unread, sidecar)))
	case sidecar != "":
		r.notice(fmt.Sprintf("the results of %s are placed by its own tags, but elsewhere %s", t.entry.Name, sidecar))
	case place.IsMapped() && !place.System.IsNamed() && !t.record.InPixels && slices.Contains(t.lacking, output.GeoJSON):
		r.notice(fmt.Sprintf("the reference system of %s has no name that GeoJSON can give; "+
			"its features have the raster's coordinates, so assign them the raster's system in your GIS", t.entry.Name))
	}
	return nil
}

func sidecarOf(entry inputs.Entry, place *geo.Reference) string {
	if entry.Member > 0 {
		return ""
	}
	return geo.Sidecar(entry.Path, place.IsMapped())
}

// imageLocator finds places for GeoJSON prompts, which are read before the folder is opened.
type imageLocator struct {
	*Job
	byName map[string]inputs.Entry
	// members has the places of the images in archives, which are quick to read only in their own order.
	members map[string]*geo.Reference
}

// locate gives no place to an image that cannot be listed. That fails in its turn.
func (l *imageLocator) locate(name string) (place *geo.Reference, sidecar string, err error) {
	if l.byName == nil {
		l.list()
	}
	entry, isListed := l.byName[name]
	if !isListed {
		return nil, "", nil
	}
	place = l.members[name]
	if entry.Member == 0 && mayHavePlace(entry) {
		if place, err = geo.ReadFile(entry.Path); err != nil {
			return nil, "", fmt.Errorf("reading the georeferencing of %s: %w", name, err)
		}
	}
	place = place.Upright(l.Options.IgnoreOrientation)
	return place, sidecarOf(entry, place), nil
}

func (l *imageLocator) list() {
	l.placesPrompts = true
	l.byName, l.members = map[string]inputs.Entry{}, map[string]*geo.Reference{}
	var archives inputs.Cursor
	defer archives.Close()
	for _, entry := range l.entries.All() {
		if entry.Err != nil {
			continue
		}
		l.byName[entry.Name] = entry
		l.byName[l.stackOf(entry.Name)] = entry // prompts may name a stack, whose pages all have one place
		if entry.Member == 0 || !mayHavePlace(entry) {
			continue
		}
		if data, err := archives.Read(entry, l.reader()); err == nil {
			l.members[entry.Name] = geo.Read(data)
		}
	}
}

// recordLocator is imageLocator for a merge. It reads the journals only if the prompts ask for a place.
type recordLocator struct {
	*Job
	out    *folder.Folder
	places map[string]*geo.Reference
}

func (l *recordLocator) locate(name string) (*geo.Reference, string, error) {
	if l.places == nil {
		records, err := l.out.ReadRecords()
		if err != nil {
			return nil, "", err
		}
		l.places = map[string]*geo.Reference{}
		for record := range records.Rest() {
			if record.Place != nil {
				l.places[record.Image] = record.UprightPlace()
				l.places[l.stackOf(record.Image)] = record.UprightPlace()
			}
		}
		if err := records.Close(); err != nil {
			return nil, "", err
		}
	}
	return l.places[name], "", nil
}

// isEarly reports whether the prompts asked for places while some shard has yet to record its own.
func (l *recordLocator) isEarly(shards int) bool {
	for i := range shards {
		if l.places != nil && !l.out.ShardHasFinished(i) {
			return true
		}
	}
	return false
}
