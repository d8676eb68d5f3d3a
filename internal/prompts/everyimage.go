package prompts

import "path"

// everyImage is the name that gives all images the same prompts.
const everyImage = "*"

// findOrEvery is find for the formats that allow everyImage, and a bare number as a name.
func (n *names) findOrEvery(written string) (string, error) {
	switch {
	case written == everyImage:
		n.anyFound = true
		return everyImage, nil
	case isDigits(written):
		return n.findID(written)
	}
	return n.find(written)
}

// spreadCommon puts the prompts for every image after each image's own. Images that have none share one entry.
func (r *reader) spreadCommon() (err error) {
	common := r.ByImage[everyImage]
	if common == nil {
		return nil
	}
	delete(r.ByImage, everyImage)
	for _, name := range r.names.inFolder() {
		if _, isPage := r.names.exact(path.Dir(name)); isPage {
			continue // it will get its stack's prompts
		}
		if own := r.ByImage[name]; own != nil {
			own.Objects, err = appendWithin(r.memory, own.Objects, common.Objects...)
		} else {
			r.ByImage[name], err = common, r.memory.reserve(entryBytes)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
