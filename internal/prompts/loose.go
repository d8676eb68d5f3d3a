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
	uploadPrefix = regexp.MustCompile(`^[0-9a-f]{8}(-|__)`)
	// datePrefix would pass for an uploadPrefix.
	datePrefix     = regexp.MustCompile(`^(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d`)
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
	return slices.Compact(paths)
}

// beforeUpload returns a name without its uploadPrefix.
func beforeUpload(name string) string {
	folder, base := path.Split(name)
	if datePrefix.MatchString(base) {
		return name
	}
	return folder + uploadPrefix.ReplaceAllString(base, "")
}

// findByEnd takes the image whose path has the longest end in common with a name. A label file's name has a folder.
func (n *names) findByEnd(written, labelFolder string, indexes ...*index) (string, error) {
	if len(written) > maxPathBytes {
		return "", n.unknown(written)
	}
	paths := pathsIn(written)
	if labelFolder != "" {
		for i, name := range paths {
			paths[i] = strings.ReplaceAll(fold(labelFolder)+"/"+name, "/labels/", "/images/")
		}
	}
	for _, keepsPrefix := range []bool{true, false} {
		for _, x := range indexes {
			for _, name := range paths {
				sought := name
				if !keepsPrefix {
					sought = beforeUpload(name)
				}
				matches, err := n.imagesEndingLike(x, sought)
				if err != nil {
					return "", err
				}
				if matches != nil {
					// The claim keeps the prefix, since two uploads of one name may be different images.
					return n.claimLoosely(written, name, matches)
				}
			}
		}
	}
	return "", n.unknown(written)
}

// imagesEndingLike allows for images that were converted to another format, if the index has no extensions.
func (n *names) imagesEndingLike(x *index, name string) ([]string, error) {
	matches, err := n.longestEnd(x, name)
	if err == nil && matches == nil && x == &n.stemEnds && imageExtension.MatchString(name) {
		return n.longestEnd(x, stemOf(name))
	}
	return matches, err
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
		return "", &absentError{id, `this number is not among the images' names; give the file's name, as "file_name" in a result`}
	}
	image, err := n.claimLoosely(id, numberIn(id), matches)
	if err == nil && n.numberWarning == "" && stemOf(path.Base(image)) != id {
		// An id may just count the images of a data set, and then has nothing to do with their names.
		n.numberWarning = fmt.Sprintf("numbers were matched with the ends of the images' names, such as %s with %s; "+
			"if that is wrong, give the files' names instead", id, image)
	}
	return image, err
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
