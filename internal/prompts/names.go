package prompts

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/unicode/norm"
)

// names finds the image that a file means. Any spelling must fit exactly one.
type names struct {
	root         string
	images       []string // sorted
	loose, stems func() map[string][]string
}

var errUnknown = errors.New("is not among the images")

func fold(name string) string { return strings.ToLower(norm.NFC.String(name)) }

func stemOf(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }

func newNames(root string, images []string) *names {
	root, _ = filepath.Abs(root) // without it, fewer spellings match
	slices.Sort(images)
	// These take many times the names' memory, and most files spell every name exactly.
	by := func(key func(string) string) func() map[string][]string {
		return sync.OnceValue(func() map[string][]string {
			groups := map[string][]string{}
			for _, name := range images {
				groups[key(name)] = append(groups[key(name)], name)
			}
			return groups
		})
	}
	return &names{filepath.ToSlash(root), images, by(fold), by(func(name string) string { return fold(stemOf(name)) })}
}

func (n *names) has(name string) bool {
	_, found := slices.BinarySearch(n.images, name)
	return found
}

func (n *names) only(written string, matches []string) (string, error) {
	switch len(matches) {
	case 0:
		return "", fmt.Errorf("%q %w; give paths inside --images, such as %q", written, errUnknown, n.images[0])
	case 1:
		return matches[0], nil
	}
	return "", fmt.Errorf("%q could be %s or %s; rename one of them", written, matches[0], matches[1])
}

// find allows backslashes, other letter case, and a path that starts with the images' own folder.
func (n *names) find(written string) (string, error) {
	name := path.Clean(strings.ReplaceAll(strings.TrimSpace(written), `\`, "/"))
	spellings := []string{written, name, strings.TrimPrefix(name, "/")}
	for i := range len(name) {
		if name[i] == '/' && strings.HasSuffix(n.root, "/"+strings.TrimPrefix(name[:i], "/")) {
			spellings = append(spellings, name[i+1:])
		}
	}
	for _, spelling := range spellings {
		if n.has(spelling) {
			return spelling, nil
		}
		if matches := n.loose()[fold(spelling)]; matches != nil {
			return n.only(written, matches)
		}
	}
	return n.only(written, nil)
}

// findID takes a result list's image_id for a file's name without its extension. A number also matches with zeros before it.
func (n *names) findID(id string) (string, error) {
	if n.has(id) {
		return id, nil
	}
	var matches []string
	for padded := fold(id); len(padded) <= max(len(id), 20); padded = "0" + padded {
		matches = append(matches, n.stems()[padded]...)
	}
	name, err := n.only(id, matches)
	if errors.Is(err, errUnknown) {
		err = fmt.Errorf(`image_id %q %w by name; add "file_name" to each result`, id, errUnknown)
	}
	return name, err
}
