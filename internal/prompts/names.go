package prompts

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// names finds the image that a file means. Any spelling must fit exactly one.
type names struct {
	root string
	// folder is the Source's.
	folder string
	images []string // sorted
	// loose ignores letter case, and stems the extension too.
	loose, stems index
}

var errUnknown = errors.New("is not among the images")

func fold(name string) string { return strings.ToLower(norm.NFC.String(name)) }

func stemOf(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }

func newNames(root string, images []string, memory *meter) *names {
	root, _ = filepath.Abs(root) // without it, fewer spellings match
	slices.Sort(images)
	return &names{
		root: filepath.ToSlash(root), images: images,
		loose: index{images: images, memory: memory, key: fold},
		stems: index{images: images, memory: memory, key: func(name string) string { return fold(stemOf(name)) }},
	}
}

// index finds images by a key that several may share. It is built on first use, since most files spell every
// name exactly.
type index struct {
	images []string
	memory *meter
	key    func(name string) string
	sorted []indexEntry
}

type indexEntry struct {
	key   string
	image int
}

func (x *index) build() error {
	const entrySize = 24
	if err := x.memory.reserve(len(x.images) * entrySize); err != nil {
		return err
	}
	x.sorted = make([]indexEntry, len(x.images))
	for i, name := range x.images {
		if err := x.memory.reserve(len(name)); err != nil {
			return err
		}
		x.sorted[i] = indexEntry{x.key(name), i}
	}
	slices.SortFunc(x.sorted, func(a, b indexEntry) int { return cmp.Or(strings.Compare(a.key, b.key), a.image-b.image) })
	return nil
}

// appendMatches stops at two matches, which is enough to show that a name is ambiguous.
func (x *index) appendMatches(matches []string, key string) ([]string, error) {
	if x.sorted == nil {
		if err := x.build(); err != nil {
			return nil, err
		}
	}
	i, _ := slices.BinarySearchFunc(x.sorted, key, func(e indexEntry, key string) int { return strings.Compare(e.key, key) })
	for ; i < len(x.sorted) && x.sorted[i].key == key && len(matches) < 2; i++ {
		matches = append(matches, x.images[x.sorted[i].image])
	}
	return matches, nil
}

// exact returns the run's own copy of the name, which keeps no row of the file in memory.
func (n *names) exact(name string) (string, bool) {
	if i, found := slices.BinarySearch(n.images, name); found {
		return n.images[i], true
	}
	return "", false
}

func (n *names) unknown(written string) error {
	return fmt.Errorf("%.200q %w; give paths inside --images, such as %q", written, errUnknown, n.images[0])
}

func (n *names) only(written string, matches []string) (string, error) {
	switch len(matches) {
	case 0:
		return "", n.unknown(written)
	case 1:
		return matches[0], nil
	}
	return "", fmt.Errorf("%q could be %s or %s; rename one of them", written, matches[0], matches[1])
}

// find allows backslashes, other letter case, and a path that starts with the images' own folder.
func (n *names) find(written string) (string, error) {
	if name, found := n.exact(written); found {
		return name, nil
	}
	for _, spelling := range n.spellings(written) {
		if name, found := n.exact(spelling); found {
			return name, nil
		}
		matches, err := n.loose.appendMatches(nil, fold(spelling))
		if err != nil {
			return "", err
		}
		if matches != nil {
			return n.only(written, matches)
		}
	}
	return "", n.unknown(written)
}

func (n *names) spellings(written string) []string {
	name := path.Clean(strings.ReplaceAll(strings.TrimSpace(written), `\`, "/"))
	spellings := []string{written, name, strings.TrimPrefix(name, "/")}
	// Only a start that is no longer than the root can be the root's end.
	for i := range min(len(name), len(n.root)+1) {
		if name[i] == '/' && strings.HasSuffix(n.root, "/"+strings.TrimPrefix(name[:i], "/")) {
			spellings = append(spellings, name[i+1:])
		}
	}
	return spellings
}

// findStem takes a file's name without its extension.
func (n *names) findStem(stem string) (string, error) {
	matches, err := n.stems.appendMatches(nil, fold(stem))
	if err != nil {
		return "", err
	}
	return n.only(stem, matches)
}

// findID takes a result list's image_id for a file's name without its extension. A number also matches with
// zeros before it.
func (n *names) findID(id string) (_ string, err error) {
	if name, found := n.exact(id); found {
		return name, nil
	}
	const longestNumber = 20
	stem := fold(id)
	zeros := max(0, longestNumber-len(stem))
	padded := strings.Repeat("0", zeros) + stem
	var matches []string
	for start := zeros; start >= 0; start-- {
		if matches, err = n.stems.appendMatches(matches, padded[start:]); err != nil {
			return "", err
		}
	}
	if matches == nil {
		return "", fmt.Errorf(`image_id %q %w by name; add "file_name" to each result`, id, errUnknown)
	}
	return n.only(id, matches)
}
