package prompts

import (
	"fmt"
	"image"
	"reflect"
	"slices"
)

// Join makes one Set of several, which it takes apart. Classes of one name become one class. An image that is in
// two sets gets the prompts of both, unless they are the same. Of options, only MaxMemory counts.
func Join(sets []*Set, options Options) (*Set, error) {
	if len(sets) == 1 {
		return sets[0], nil
	}
	j := &joiner{Set: &Set{ByImage: map[string]*Image{}}, memory: &meter{limit: options.MaxMemory}}
	j.Results = !slices.ContainsFunc(sets, func(s *Set) bool { return !s.Results })
	j.areNumbers = !slices.ContainsFunc(sets, func(s *Set) bool { return s.Classes != nil })
	classes := make([][]int, len(sets))
	for i, set := range sets {
		classes[i] = j.addClasses(set)
		j.Add(set.Counts)
		j.Skipped, j.Warnings = append(j.Skipped, set.Skipped...), append(j.Warnings, set.Warnings...)
		j.PeakBytes += set.PeakBytes
	}
	if err := j.joinDataSets(sets, classes); err != nil {
		return nil, err
	}
	for i, set := range sets {
		set.Renumber(classes[i])
		if err := j.addImages(set); err != nil {
			return nil, err
		}
	}
	j.PeakBytes += j.memory.peak - j.memory.start
	return j.Set, nil
}

type joiner struct {
	*Set
	memory *meter
	// areNumbers says that no set names its classes, so that their numbers stay.
	areNumbers bool
	// numbers has the classes of each folded name. Roboflow may give its project and a class the same one.
	numbers map[string][]int
}

// addClasses returns the joined number of each of a set's classes, or nil if they stay as they are.
func (j *joiner) addClasses(set *Set) (numbers []int) {
	if j.areNumbers {
		return nil
	}
	if j.numbers == nil {
		j.numbers = map[string][]int{}
	}
	names, taken := set.ClassNames(), map[int]bool{}
	if set.Classes == nil && len(names) > 0 {
		j.Warnings = append(j.Warnings, "some prompts name their classes and others have only numbers, which become classes "+
			"of their own; use names in all of them, or put a classes.txt beside YOLO labels")
	}
	numbers = make([]int, len(names))
	for i, name := range names {
		free := slices.DeleteFunc(slices.Clone(j.numbers[fold(name)]), func(class int) bool { return taken[class] })
		if len(free) == 0 {
			free = []int{len(j.Classes)}
			j.Classes, j.numbers[fold(name)] = append(j.Classes, name), append(j.numbers[fold(name)], free[0])
		}
		numbers[i] = free[max(0, slices.IndexFunc(free, func(class int) bool { return j.Classes[class] == name }))]
		taken[numbers[i]] = true
	}
	return numbers
}

// Renumber moves each object from its class to numbers[class], unless that list is nil. It leaves Classes alone.
func (s *Set) Renumber(numbers []int) {
	if numbers == nil {
		return
	}
	done := map[*Image]bool{}
	for _, img := range s.ByImage {
		for i := 0; i < len(img.Objects) && !done[img]; i++ {
			img.Objects[i].Class = numbers[img.Objects[i].Class]
		}
		done[img] = true
	}
}

func (j *joiner) addImages(set *Set) error {
	for name, img := range set.ByImage {
		if j.COCO == nil {
			img.Fields = "" // its id would not be that of its annotations
		}
		earlier := j.ByImage[name]
		if earlier.HasSamePrompts(img) {
			continue
		}
		size := entryBytes
		if earlier != nil {
			var err error
			if img, err = together(earlier, img); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			size += len(img.Objects) * objectBytes
		}
		if err := j.memory.reserve(size); err != nil {
			return err
		}
		j.ByImage[name] = img
	}
	return nil
}

// HasSamePrompts reports whether two files ask the same of an image. A nil image is like no other.
func (m *Image) HasSamePrompts(other *Image) bool {
	return m != nil && slices.EqualFunc(m.Objects, other.Objects, func(a, b Object) bool {
		sameUnits := (a.Fractions || m.Fractions) == (b.Fractions || other.Fractions)
		return sameUnits && a.Class == b.Class && a.Crowd == b.Crowd && reflect.DeepEqual(a.Prompt, b.Prompt)
	})
}

// together leaves both as they are, since other images may share them.
func together(first, second *Image) (*Image, error) {
	both := *first
	both.File, both.Objects, both.Fractions = first.File+" or "+second.File, nil, false
	if both.Size == (image.Point{}) {
		both.Size = second.Size
	}
	if second.Size != (image.Point{}) && second.Size != both.Size {
		return nil, fmt.Errorf("%s says that it is %d x %d, and %s that it is %d x %d; correct one of them",
			first.File, first.Size.X, first.Size.Y, second.File, second.Size.X, second.Size.Y)
	}
	for _, img := range []*Image{first, second} {
		for _, object := range img.Objects {
			object.Fractions = object.Fractions || img.Fractions
			both.Objects = append(both.Objects, object)
		}
	}
	return &both, nil
}
