package prompts

import (
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

// This file matches the names that exports write: with another machine's folders, as URLs, or without an extension.

var (
	// uploadPrefix is what Label Studio puts before the name of a file that was uploaded.
	uploadPrefix   = regexp.MustCompile(`^[0-9a-f]{8}(-|__)`)
	imageExtension = regexp.MustCompile(`\.(jpe?g|png|webp|tiff?|gif|bmp|avif|hei[cf])$`)
	// lastNumber is a name's number if it stands apart, which the end of a hash does not.
	lastNumber  = regexp.MustCompile(`(?:^\pL*|[^\pL\d])(\d+)$`)
	splitFolder = regexp.MustCompile(`^(train|val|test)(?:ing|id|idation)?[_-]?\d*$`)
)

// maxPathBytes is more than any system allows in a path.
const maxPathBytes = 8 << 10

// backwards turns "a/b/c" into "c/b/a/", so that paths with the same end sort together.
func backwards(name string) string {
	parts := strings.Split(name, "/")
	slices.Reverse(parts)
	return strings.Join(parts, "/") + "/"
}

// pathsIn returns the paths that a name may stand for, the most literal first.
func pathsIn(written string) []string {
	paths := []string{fold(cleaned(written))}
	if address, err := url.Parse(strings.ReplaceAll(strings.TrimSpace(written), `\`, "/")); err == nil {
		// Label Studio serves a local file as /data/local-files/?d=PATH.
		if local := address.Query().Get("d"); local != "" && strings.Contains(address.Path, "local-files") {
			address.Path = local
		}
		paths = append(paths, fold(cleaned(address.Path)))
	}
	for _, name := range paths {
		if folder, base := path.Split(name); uploadPrefix.MatchString(base) {
			paths = append(paths, folder+uploadPrefix.ReplaceAllString(base, ""))
		}
	}
	return slices.Compact(paths)
}

// findByEnd takes the image whose path has the longest end in common with a name. A label file's name has a folder.
func (n *names) findByEnd(written, labelFolder string, indexes ...*index) (string, error) {
	if len(written) > maxPathBytes {
		return "", n.unknown(written)
	}
	paths := pathsIn(written)
	for _, x := range indexes {
		for _, spelled := range paths {
			sought := spelled
			if labelFolder != "" {
				sought = strings.ReplaceAll(fold(labelFolder)+"/"+spelled, "/labels/", "/images/")
			}
			matches, err := n.longestEnd(x, sought)
			if err == nil && matches == nil && x == &n.stemEnds && imageExtension.MatchString(sought) {
				matches, err = n.longestEnd(x, stemOf(sought)) // the images were converted
			}
			if err != nil {
				return "", err
			}
			if matches != nil {
				return n.claimLoosely(written, sought, matches)
			}
		}
	}
	return "", n.unknown(written)
}

// longestEnd adds one folder at a time, while several images fit.
func (n *names) longestEnd(x *index, name string) (best []string, err error) {
	key := backwards(name)
	for i := range len(key) {
		if key[i] != '/' {
			continue
		}
		matches, err := n.lookUp(x, key[:i+1], strings.HasPrefix)
		if err != nil || matches == nil {
			return best, err
		}
		if best = matches; len(best) == 1 {
			break
		}
	}
	// The name ends with the first image's whole path, and the other's has a folder that the name does not.
	if len(best) > 1 && strings.HasPrefix(key, x.key(best[0])) && x.key(best[0]) != x.key(best[1]) {
		return best[:1], nil
	}
	return best, nil
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// numberIn returns "#42" for COCO_val2014_000000000042.jpg, and "" for a name that ends in no number.
func numberIn(name string) string {
	if found := lastNumber.FindStringSubmatch(stemOf(path.Base(name))); found != nil {
		return "#" + strings.TrimLeft(found[1], "0")
	}
	return ""
}

func (n *names) findByNumber(id string) (string, error) {
	matches, err := n.lookUp(&n.numbers, numberIn(id), isEqual)
	switch {
	case err != nil:
		return "", err
	case matches == nil:
		return "", &absentError{id, `this image_id is not among the images by name; add "file_name" to each result`}
	}
	return n.claimLoosely(id, numberIn(id), matches)
}

// splitIn returns "train", "val" or "test" if one of a path's last two folders is named for that split.
func splitIn(name string) string {
	for range 2 {
		name = path.Dir(name)
		if found := splitFolder.FindStringSubmatch(path.Base(name)); found != nil {
			return found[1]
		}
	}
	return ""
}

// checkFolders refuses an image that has the name's end, if their folders show them to be two different files.
func (n *names) checkFolders(written, sought, image string) error {
	own, other := splitIn(sought), splitIn(fold(n.root+"/"+image))
	if own != "" && other != "" && own != other {
		return &absentError{written, fmt.Sprintf("this name is not among the images; %s is in another split", image)}
	}
	folder, ownFolder := path.Dir(sought), path.Dir(fold(image))
	if folder == "." || ownFolder == "." || path.Base(folder) == path.Base(ownFolder) {
		return nil
	}
	// The name's folder is here too, beside the image's.
	siblings, err := n.lookUp(&n.folded, path.Join(path.Dir(ownFolder), path.Base(folder))+"/", strings.HasPrefix)
	if siblings != nil {
		return &absentError{written, fmt.Sprintf("this name is not among the images; %s is in another folder", image)}
	}
	return err
}
