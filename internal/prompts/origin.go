package prompts

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Origin is one of several COCO data sets that were joined. Its images and annotations keep their Fields as they
// came, which suits a file for that data set alone. For a file of the whole Set, pass them through JoinImage and
// JoinAnnotation first. A nil Origin changes nothing.
type Origin struct {
	// COCO and Unused are the file's own. Those of the Set are ready for the whole.
	COCO   Fields
	Unused []Packed

	images, annotations shift
	// categories gives the joined id of each of the file's own, where that differs.
	categories   map[string]json.RawMessage
	otherLicence bool
}

// JoinImage gives an entry of "images" an id that no other file's has.
func (o *Origin) JoinImage(fields Fields) {
	if o == nil {
		return
	}
	o.images.apply(fields, "id")
	if o.otherLicence {
		delete(fields, fields.key("license")) // the number would mean another file's licence
	}
}

// JoinAnnotation does the same for an annotation, and makes it refer to the joined images and categories.
func (o *Origin) JoinAnnotation(fields Fields) {
	if o == nil {
		return
	}
	o.annotations.apply(fields, "id")
	o.images.apply(fields, "image_id")
	if id := o.categories[idText(fields.get("category_id"))]; id != nil {
		fields.Set("category_id", id)
	}
}

func idText(id json.RawMessage) string { return strings.Trim(string(id), `"`) }

// idNumber leaves room to add one id to another.
func idNumber(id string) (int64, bool) {
	number, err := strconv.ParseInt(id, 10, 56)
	return number, err == nil
}

// shift moves a file's ids clear of those of earlier files: numbers by an offset, and other ids by a prefix.
type shift struct {
	offset int64
	prefix string
}

func (s shift) apply(fields Fields, key string) {
	if s.prefix == "" || fields.get(key) == nil {
		return
	}
	id := idText(fields.get(key))
	if number, is := idNumber(id); is {
		fields.Set(key, number+s.offset)
	} else {
		fields.Set(key, json.RawMessage(`"`+s.prefix+id+`"`))
	}
}

// idSpace holds the ids in use, as hashes. Two that happen to be equal only cause a needless shift.
type idSpace struct {
	seed    maphash.Seed
	used    map[uint64]struct{}
	highest int64
	files   int
}

func newIDSpace() *idSpace { return &idSpace{seed: maphash.MakeSeed(), used: map[uint64]struct{}{}} }

// add takes in one file's entries, whose ids stay as they are unless one is in use.
func (s *idSpace) add(entries []Packed, memory *meter) (moved shift, err error) {
	const bytesForID = 64
	if err := memory.reserve(len(entries) * bytesForID); err != nil {
		return moved, err
	}
	var entry record
	var text []byte
	ids, lowest, collides := make([]string, 0, len(entries)), int64(1)<<56, false
	for _, packed := range entries {
		text = append(text[:0], packed...)
		if err := entry.split(text, memory); err != nil {
			return moved, err
		}
		id := idText(entry.get("id"))
		if number, is := idNumber(id); is {
			lowest = min(lowest, number)
		}
		if id != "" {
			_, used := s.used[maphash.String(s.seed, id)]
			ids, collides = append(ids, id), collides || used
		}
	}
	if s.files++; collides {
		moved = shift{s.highest + 1 - lowest, fmt.Sprint(s.files, "-")}
	}
	for _, id := range ids {
		if number, is := idNumber(id); is {
			id, s.highest = strconv.FormatInt(number+moved.offset, 10), max(s.highest, number+moved.offset)
		} else {
			id = moved.prefix + id
		}
		s.used[maphash.String(s.seed, id)] = struct{}{}
	}
	return moved, nil
}

// joinDataSets keeps the result a COCO data set if every set is one, and each image has its entry in one of them.
func (j *joiner) joinDataSets(sets []*Set, classes [][]int) error {
	if !slices.ContainsFunc(sets, func(s *Set) bool { return s.COCO != nil }) {
		return nil
	}
	if !areSeparateDataSets(sets) {
		j.Warnings = append(j.Warnings, "the prompts are not all COCO data sets of separate images, so COCO output gets new ids, "+
			"and has neither their crowd entries nor their top-level fields")
		return nil
	}
	j.COCO = Fields{}
	imageIDs, annotationIDs, categories := newIDSpace(), newIDSpace(), &categoryList{used: map[string]bool{}}
	for i, set := range sets {
		for key, value := range set.COCO {
			if j.COCO[key] == nil {
				j.COCO[key] = value
			}
		}
		origin := &Origin{COCO: set.COCO, Unused: set.Unused, categories: categories.add(set, classes[i])}
		origin.otherLicence = !bytes.Equal(set.COCO.get("licenses"), j.COCO.get("licenses"))
		images, annotations := slices.Clone(set.Unused), []Packed{}
		for _, img := range set.ByImage {
			img.Origin, images = origin, append(images, img.Fields)
			for _, object := range img.Objects {
				annotations = append(annotations, object.Fields)
			}
		}
		var err error
		if origin.images, err = imageIDs.add(images, j.memory); err != nil {
			return err
		}
		if origin.annotations, err = annotationIDs.add(annotations, j.memory); err != nil {
			return err
		}
		for _, unused := range set.Unused {
			fields := unused.Unpack()
			origin.JoinImage(fields)
			text, _ := json.Marshal(fields) // they came from JSON
			j.Unused = append(j.Unused, Packed(text))
		}
	}
	j.COCO.Set("categories", categories.entries)
	return nil
}

func areSeparateDataSets(sets []*Set) bool {
	seen := map[string]*Image{}
	for _, set := range sets {
		if len(categoriesOf(set)) != len(set.Classes) || len(set.Classes) == 0 {
			return false
		}
		for name, img := range set.ByImage {
			if earlier := seen[name]; earlier != nil && (!earlier.HasSamePrompts(img) || !slices.Equal(set.Classes, sets[0].Classes)) {
				return false
			}
			seen[name] = img
		}
	}
	return true
}

// categoriesOf returns a data set's categories in the order of its classes.
func categoriesOf(set *Set) (categories []Fields) {
	_ = json.Unmarshal(set.COCO.get("categories"), &categories) // other formats have none
	slices.SortStableFunc(categories, func(a, b Fields) int {
		first, second := idText(a.get("id")), idText(b.get("id"))
		return cmp.Or(cmp.Compare(len(first), len(second)), strings.Compare(first, second))
	})
	return categories
}

// categoryList has an entry for each joined class.
type categoryList struct {
	entries []Fields
	used    map[string]bool
	highest int64
}

// add returns the ids that change. A new category keeps its id, unless another has that.
func (c *categoryList) add(set *Set, classes []int) map[string]json.RawMessage {
	changed, own := map[string]json.RawMessage{}, categoriesOf(set)
	for _, category := range own {
		number, _ := idNumber(idText(category.get("id")))
		c.highest = max(c.highest, number)
	}
	for i, category := range own {
		id := idText(category.get("id"))
		if classes[i] == len(c.entries) {
			entry := Fields{}
			maps.Copy(entry, category)
			if c.used[id] {
				c.highest++
				entry.Set("id", c.highest)
			}
			c.entries, c.used[idText(entry.get("id"))] = append(c.entries, entry), true
		}
		if joined := c.entries[classes[i]].get("id"); idText(joined) != id {
			changed[id] = joined
		}
	}
	return changed
}
