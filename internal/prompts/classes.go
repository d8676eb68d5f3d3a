package prompts

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// maxClassNumber keeps a list of class names, which has a place for every lower number, small.
const maxClassNumber = 100_000

// class numbers a name, in any letter case, in order of first use.
// The Source's names come first. Without any, settleClasses gives numerals their own numbers.
func (r *reader) class(name string) (class int, err error) {
	r.takeSourceClasses()
	name = cmp.Or(name, "object")
	if class, known := r.classes[fold(name)]; known {
		return class, nil
	}
	if number, err := strconv.Atoi(name); err == nil && number >= 0 && number < len(r.source.Classes) {
		return number, nil
	}
	if err := r.memory.reserve(2*len(name) + entryBytes); err != nil {
		return 0, err
	}
	name = strings.Clone(name) // so that it does not keep its whole row in memory
	class = len(r.Classes)
	r.classes[fold(name)] = class
	r.Classes, err = appendWithin(r.memory, r.Classes, name)
	return class, err
}

func (r *reader) takeSourceClasses() {
	if len(r.Classes) > 0 {
		return
	}
	r.Classes = slices.Clone(r.source.Classes)
	for class, name := range slices.Backward(r.Classes) {
		r.classes[fold(name)] = class
	}
}

// settleClasses leaves Classes empty if every name is a number, so that those numbers are kept.
func (r *reader) settleClasses() {
	if len(r.source.Classes) > 0 {
		r.takeSourceClasses()
		return
	}
	s := r.Set
	numbers := make([]int, len(s.Classes))
	for i, name := range s.Classes {
		var err error
		if numbers[i], err = strconv.Atoi(name); err != nil || numbers[i] < 0 || numbers[i] > maxClassNumber {
			return
		}
	}
	for _, img := range s.ByImage {
		for i := range img.Objects {
			img.Objects[i].Class = numbers[img.Objects[i].Class]
		}
	}
	s.Classes = nil
}

// ClassNames returns a name for every class from 0 to the highest in use.
func (s *Set) ClassNames() []string {
	if s == nil {
		return []string{"object"}
	}
	names := slices.Clone(s.Classes)
	for _, img := range s.ByImage {
		for _, object := range img.Objects {
			for len(names) <= object.Class {
				names = append(names, strconv.Itoa(len(names)))
			}
		}
	}
	return names
}
