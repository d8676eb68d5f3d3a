package review

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sambatch/sambatch/internal/quality"
)

// State is how far an object's review has come.
type State string

// Corrected is for a new mask or class.
const (
	Unreviewed State = "unreviewed"
	Accepted   State = "accepted"
	Corrected  State = "corrected"
	Added      State = "added"
	Deleted    State = "deleted"
)

// States is all of them.
var States = [...]State{Unreviewed, Accepted, Corrected, Added, Deleted}

// Query chooses masks. An empty filter lets all through.
type Query struct {
	Class, Split string
	// Name is a part of the image's name, in any letter case.
	Name  string
	State State
	// A Limit of 0 gives 100, and none gives more than 1000.
	Offset, Limit int
}

// Page is a part of a query's answer, and Total counts all of it.
type Page struct {
	Total   int
	Entries []Entry
}

// Entry is one mask in the ranking. An image without any has one entry, with the ID 0, so that it can be given some.
type Entry struct {
	Image        string
	ID           int
	Class, Split string
	State        State
	quality.Signs
	// Quality runs from 0 to 1, and Reasons says what lowers it.
	Quality float32
	Reasons []string
}

// place is a row's position in the ranking. Its row is noRow for an image without masks.
type place struct {
	quality    float32
	image, row int32
}

const noRow = -1

func comparePlaces(a, b place) int {
	switch {
	case a.quality < b.quality:
		return -1
	case a.quality > b.quality:
		return 1
	}
	return cmp.Or(cmp.Compare(a.image, b.image), cmp.Compare(a.row, b.row))
}

func (s *snapshot) appendPlaces(places []place, image int) []place {
	img := s.images[image]
	for i := range img.Rows {
		places = append(places, place{img.Rows[i].Quality(), int32(image), int32(i)})
	}
	if img.HasMasks && len(img.Rows) == 0 {
		// A search that found nothing has failed, while an image without prompts is only background.
		empty := place{0, int32(image), noRow}
		if s.isPrompted() {
			empty.quality = 1
		}
		places = append(places, empty)
	}
	return places
}

func (s *snapshot) rank() {
	count := 0
	for _, img := range s.images {
		count += max(len(img.Rows), 1)
	}
	s.ranking = make([]place, 0, count)
	for image := range s.images {
		s.ranking = s.appendPlaces(s.ranking, image)
	}
	slices.SortFunc(s.ranking, comparePlaces)
}

// relist replaces one image's rows, and moves each other place at most twice.
func (s *snapshot) relist(img *listed) {
	image, found := findImage(s.images, img.Name)
	if !found {
		return
	}
	before := s.appendPlaces(nil, image)
	s.images[image] = img
	places := s.appendPlaces(nil, image)
	if slices.Equal(before, places) {
		return
	}
	slices.SortFunc(places, comparePlaces)
	s.ranking = slices.DeleteFunc(s.ranking, func(p place) bool { return int(p.image) == image })
	end := len(s.ranking)
	s.ranking = append(s.ranking, places...)
	for i, p := range slices.Backward(places) {
		at, _ := slices.BinarySearchFunc(s.ranking[:end], p, comparePlaces)
		copy(s.ranking[at+i+1:], s.ranking[at:end])
		s.ranking[at+i], end = p, at
	}
}

// Masks returns those that the query chooses, worst first.
func (f *Folder) Masks(q Query) Page {
	defer f.lock()()
	offset, limit := max(q.Offset, 0), min(max(cmp.Or(q.Limit, 100), 0), 1000)
	isChosen := f.chooser(q)
	page := Page{Entries: []Entry{}}
	for _, p := range f.ranking {
		if !isChosen(p) {
			continue
		}
		if page.Total >= offset && len(page.Entries) < limit {
			page.Entries = append(page.Entries, f.entryAt(p))
		}
		page.Total++
	}
	return page
}

// chooser goes through the rows in the order of memory, which is many times quicker than that of the ranking.
func (s *snapshot) chooser(q Query) func(place) bool {
	if q.Class == "" && q.Split == "" && q.Name == "" && q.State == "" {
		return func(place) bool { return true }
	}
	name, starts := strings.ToLower(q.Name), make([]int32, len(s.images))
	chosen := make([]bool, 0, len(s.ranking)+len(s.images))
	for i, img := range s.images {
		isIn := name == "" || strings.Contains(strings.ToLower(img.Name), name)
		isIn = isIn && (q.Split == "" || slices.Contains(s.catalog.Splits.Of(img.Name), q.Split))
		// The first answer is for noRow.
		chosen = append(chosen, isIn && q.Class == "" && (q.State == "" || q.State == Unreviewed))
		starts[i] = int32(len(chosen))
		for _, r := range img.Rows {
			hasClass := q.Class == "" || img.Classes[r.Class] == q.Class
			chosen = append(chosen, isIn && hasClass && (q.State == "" || States[r.State] == q.State))
		}
	}
	return func(p place) bool { return chosen[starts[p.image]+p.row] }
}

func (s *snapshot) entryAt(p place) Entry {
	img := s.images[p.image]
	entry := Entry{Image: img.Name, Split: s.splitOf(img.Name), Quality: p.quality}
	if p.row == noRow {
		entry.State, entry.BoxIoU, entry.Reasons = Unreviewed, quality.NoBox, []string{"no masks"}
		return entry
	}
	r := img.Rows[p.row]
	entry.ID, entry.Class, entry.State = int(r.ID), img.Classes[r.Class], States[r.State]
	entry.Signs, entry.Reasons = r.Signs, r.Reasons()
	return entry
}

func (s *snapshot) splitOf(image string) string { return cmp.Or(s.catalog.Splits.Of(image)...) }
