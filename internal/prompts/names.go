package prompts

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// names finds the image that a file means. Any spelling must fit exactly one.
// A firm match is by the image's whole path. Only a name that has none is matched loosely, by its end.
type names struct {
	root string
	// folder is the Source's. The indexes hold only the images inside it.
	folder string
	// labelFolder is the path of a folder of label files, whose own name may show which images they are for.
	labelFolder string
	images      []string // sorted
	memory      *meter
	// folded ignores letter case, and stems the extension too. The keys of ends and stemEnds are paths backwards.
	folded, stems, ends, stemEnds, numbers index
	claims
}

var errUnknown = errors.New("is not among the images")

// absentError is errUnknown for one name.
type absentError struct{ written, reason string }

func (e *absentError) Error() string { return fmt.Sprintf("%.200q: %s", e.written, e.reason) }

func (e *absentError) Unwrap() error { return errUnknown }

func fold(name string) string { return strings.ToLower(norm.NFC.String(name)) }

func stemOf(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }

func newNames(root string, images []string, memory *meter) *names {
	root, _ = filepath.Abs(root) // without it, fewer spellings match
	slices.Sort(images)
	n := &names{root: filepath.ToSlash(root), images: images, memory: memory, claims: newClaims()}
	n.folded.key = fold
	n.stems.key = func(name string) string { return fold(stemOf(name)) }
	n.ends.key = func(name string) string { return backwards(fold(name)) }
	n.stemEnds.key = func(name string) string { return backwards(fold(stemOf(name))) }
	n.numbers.key = numberIn
	return n
}

// exact returns the run's own copy of the name, which keeps no row of the file in memory.
func (n *names) exact(name string) (string, bool) {
	if i, found := slices.BinarySearch(n.images, name); found {
		return n.images[i], true
	}
	return "", false
}

// example returns a name to show in a message.
func (n *names) example() string {
	if inside := n.inFolder(); len(inside) > 0 {
		return inside[0]
	}
	return n.images[0]
}

func (n *names) unknown(written string) error {
	return &absentError{written, "this name is not among the images"}
}

// find takes a file's name, path or URL.
func (n *names) find(written string) (string, error) {
	if name, found := n.exact(n.inside(written)); found {
		return n.claimFirmly(written, []string{name})
	}
	spellings := n.spellings(written)
	for _, spelling := range spellings {
		if name, found := n.exact(spelling); found {
			return n.claimFirmly(written, []string{name})
		}
		matches, err := n.lookUp(&n.folded, fold(spelling), isEqual)
		if err != nil {
			return "", err
		}
		if matches != nil {
			return n.claimFirmly(written, matches)
		}
	}
	return n.findByEnd(written, "", &n.ends, &n.stemEnds)
}

// inside returns the path that a name has if it is in the source's folder.
func (n *names) inside(name string) string {
	if n.folder == "" {
		return name
	}
	return n.folder + "/" + name
}

func cleaned(written string) string {
	return path.Clean(strings.ReplaceAll(strings.TrimSpace(written), `\`, "/"))
}

// spellings allows backslashes, and a path that starts with the images' own folder.
func (n *names) spellings(written string) []string {
	name := cleaned(written)
	spellings := []string{n.inside(name), written, name, strings.TrimPrefix(name, "/")}
	if n.folder == "" {
		spellings = spellings[1:]
	}
	// Only a start that is no longer than the root can be the root's end.
	for i := range min(len(name), len(n.root)+1) {
		if name[i] == '/' && strings.HasSuffix(n.root, "/"+strings.TrimPrefix(name[:i], "/")) {
			spellings = append(spellings, name[i+1:])
		}
	}
	return slices.Compact(spellings)
}

// findStem takes a label file's path inside its folder, without the extension.
func (n *names) findStem(stem string) (string, error) {
	matches, err := n.lookUp(&n.stems, fold(n.inside(stem)), isEqual)
	switch {
	case err != nil:
		return "", err
	case matches != nil:
		return n.claimFirmly(stem, matches)
	}
	return n.findByEnd(stem, n.labelFolder, &n.stemEnds)
}

// findID takes a result list's image_id for a file's name without its extension. A number also matches with
// zeros or a prefix before it.
func (n *names) findID(id string) (string, error) {
	if name, found := n.exact(n.inside(id)); found {
		return n.claimFirmly(id, []string{name})
	}
	const longestNumber = 20
	var matches []string
	for zeros := range max(0, longestNumber-len(id)) + 1 {
		more, err := n.lookUp(&n.stems, fold(n.inside(strings.Repeat("0", zeros)+id)), isEqual)
		if err != nil {
			return "", err
		}
		matches = append(matches, more...)
	}
	switch {
	case matches != nil:
		return n.claimFirmly(id, matches)
	case isDigits(id):
		return n.findByNumber(id)
	}
	return n.find(id)
}
