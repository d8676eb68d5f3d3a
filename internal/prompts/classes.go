package prompts

import (
	"cmp"
	"slices"
	"strconv"
)

// maxClassNumber keeps a list of class names, which has a place for every lower number, small.
const maxClassNumber = 100_000

// class numbers a name, in any letter case, in order of first use. settleClasses then gives numerals their own numbers.
func (s *Set) class(name string) int {
	name = cmp.Or(name, "object")
	if _, known := s.classes[fold(name)]; !known {
		s.classes[fold(name)], s.Classes = len(s.Classes), append(s.Classes, name)
	}
	return s.classes[fold(name)]
}

// settleClasses leaves Classes empty if every name is a number, so that those numbers are kept.
func (s *Set) settleClasses() {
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
