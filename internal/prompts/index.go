package prompts

import (
	"cmp"
	"slices"
	"strings"
)

// index finds images by a key that several may share. It is built on first use, since most files spell every
// name exactly.
type index struct {
	key    func(name string) string
	sorted []indexEntry
}

type indexEntry struct{ key, image string }

func (x *index) build(images []string, memory *meter) error {
	const entrySize = 32
	if err := memory.reserve(len(images) * entrySize); err != nil {
		return err
	}
	x.sorted = make([]indexEntry, len(images))
	for i, name := range images {
		key := x.key(name)
		if err := memory.reserve(len(key)); err != nil {
			return err
		}
		x.sorted[i] = indexEntry{key, name}
	}
	slices.SortFunc(x.sorted, func(a, b indexEntry) int {
		return cmp.Or(strings.Compare(a.key, b.key), strings.Compare(a.image, b.image))
	})
	return nil
}

// lookUp returns the images whose key passes a test against the wanted one: isEqual or strings.HasPrefix.
// It stops at two, which is enough to show that a name is ambiguous.
func (n *names) lookUp(x *index, wanted string, fits func(key, wanted string) bool) (matches []string, err error) {
	if x.sorted == nil {
		if err := x.build(n.inFolder(), n.memory); err != nil {
			return nil, err
		}
	}
	i, _ := slices.BinarySearchFunc(x.sorted, wanted, func(e indexEntry, key string) int { return strings.Compare(e.key, key) })
	for ; i < len(x.sorted) && fits(x.sorted[i].key, wanted) && len(matches) < 2; i++ {
		matches = append(matches, x.sorted[i].image)
	}
	return matches, nil
}

func isEqual(a, b string) bool { return a == b }

// inFolder returns the images inside the source's folder, or all if it has none.
func (n *names) inFolder() []string {
	if n.folder == "" {
		return n.images
	}
	start, _ := slices.BinarySearch(n.images, n.folder+"/")
	end, _ := slices.BinarySearch(n.images, n.folder+string('/'+rune(1)))
	return n.images[start:end]
}
