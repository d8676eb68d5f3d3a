package prompts

import (
	"fmt"
	"path"
	"strings"
)

// claims notices when names that differ land on one image, as cam1/a.jpg and cam2/a.jpg do on a.jpg. The name that
// shows this may come last, so the source is then read again, with the doubtful names taken as absent.
type claims struct {
	anyFound bool
	// firm has the images that were named by their whole path, and loose the best name so far of any other.
	firm  map[string]bool
	loose map[string]claim
	// named has the images' folders that some name spells out, and strangers the other folders that led to each.
	named     map[string]bool
	strangers map[[2]string]bool
	// doubts gives the reason against a name, or with a slash at its end, against a folder's names.
	doubts map[string]string
	// numberWarning shows the first number that was matched with a longer name.
	numberWarning string
	// isFinal is set for the second reading.
	isFinal bool
}

// claim is a name as it was sought, and how many of its folders, from the end, are the image's own.
type claim struct {
	name   string
	agreed int
}

func newClaims() claims {
	return claims{
		firm: map[string]bool{}, loose: map[string]claim{},
		named: map[string]bool{}, strangers: map[[2]string]bool{}, doubts: map[string]string{},
	}
}

func (n *names) claimFirmly(written string, matches []string) (string, error) {
	if len(matches) > 1 {
		return "", fmt.Errorf("%q could be %s or %s; rename one of them", written, matches[0], matches[1])
	}
	image := matches[0]
	n.anyFound = true
	if n.firm[image] {
		return image, nil
	}
	n.firm[image] = true
	if strings.Contains(cleaned(written), "/") {
		n.named[path.Dir(image)] = true
	}
	if rival, taken := n.loose[image]; taken {
		n.doubt(rival.name, image, image)
		return "", n.unknown(written) // for now, since a reader may refuse to meet an image twice
	}
	return image, n.memory.reserve(entryBytes)
}

func (n *names) claimLoosely(written, sought string, matches []string) (string, error) {
	if len(matches) > 1 {
		return "", &absentError{written, fmt.Sprintf("this name could be %s or %s; give more of its path", matches[0], matches[1])}
	}
	image := matches[0]
	if err := n.checkFolders(written, sought, image); err != nil {
		return "", err
	}
	own := claim{strings.Clone(sought), foldersInCommon(sought, fold(n.root+"/"+image))}
	if n.isFinal {
		return n.claimAgain(written, own, image)
	}
	if own.agreed > 0 {
		n.named[path.Dir(image)] = true
	} else if strings.Contains(sought, "/") {
		n.strangers[[2]string{path.Dir(own.name), path.Dir(image)}] = true
	}
	if err := n.memory.reserve(2 * (len(sought) + entryBytes)); err != nil {
		return "", err
	}
	rival, taken := n.loose[image]
	switch {
	case n.firm[image]:
		n.doubt(own.name, image, image)
	case taken && rival.name != own.name:
		if own.agreed <= rival.agreed {
			n.doubt(own.name, rival.name, image)
		}
		if own.agreed >= rival.agreed {
			n.doubt(rival.name, own.name, image)
			n.loose[image] = own
		}
	default:
		n.loose[image], n.anyFound = own, true
		return image, nil
	}
	return "", n.unknown(written)
}

// claimAgain is claimLoosely for the second reading.
func (n *names) claimAgain(written string, own claim, image string) (string, error) {
	for _, doubted := range []string{own.name, path.Dir(own.name) + "/"} {
		if reason := n.doubts[doubted]; reason != "" {
			return "", &absentError{written, reason}
		}
	}
	n.loose[image], n.anyFound = own, true
	return image, nil
}

// doubt rules a name out. If its folder is what sets it apart from its rival, that folder's other names go too.
func (n *names) doubt(name, rival, image string) {
	n.doubts[name] = fmt.Sprintf("another name in the prompts fits %s at least as well; give its path inside --images", image)
	if folder := path.Dir(name); folder != "." && folder != path.Dir(fold(rival)) {
		n.doubtFolder(folder)
	}
}

func (n *names) doubtFolder(folder string) {
	n.doubts[folder+"/"] = "this name is not among the images; those of the same name seem to be from another folder"
}

// startAgain reports whether any name is in doubt, and if so prepares for the second reading.
func (n *names) startAgain() bool {
	for pair := range n.strangers {
		if folder, imageFolder := pair[0], pair[1]; n.named[imageFolder] {
			n.doubtFolder(folder)
		}
	}
	n.trustMainFolder()
	if len(n.doubts) == 0 {
		return false
	}
	doubts := n.doubts
	n.claims = newClaims()
	n.doubts, n.isFinal = doubts, true
	return true
}

// trustMainFolder lifts the doubt from a folder that nearly all names have, so that a row added by hand, in another
// spelling, does not rule out all the others.
func (n *names) trustMainFolder() {
	const namesForEachOther = 100
	counts := map[string]int{}
	for _, own := range n.loose {
		if folder := path.Dir(own.name) + "/"; n.doubts[folder] != "" {
			counts[folder]++
		}
	}
	all := len(n.firm) + len(n.loose) + len(n.doubts)
	for folder, count := range counts {
		if count > (all-count)*namesForEachOther {
			delete(n.doubts, folder)
		}
	}
}

// foldersInCommon counts the folders that two paths share, from their ends.
func foldersInCommon(a, b string) (count int) {
	for {
		a, b = path.Dir(a), path.Dir(b)
		if a == "." || a == "/" || path.Base(a) != path.Base(b) {
			return count
		}
		count++
	}
}
