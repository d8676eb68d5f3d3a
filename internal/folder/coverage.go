package folder

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/sambatch/sambatch/internal/output"
)

// Coverage is what combined files are made from. Its digests are sums, so the order of the images does not matter.
type Coverage struct {
	// Source is the run's --images.
	Source string
	// Classes is a digest of the class names, or empty for a run that has none to give.
	Classes string
	// Splits names the data set's parts.
	Splits []string

	images, editedMasks, members, pixelAreas, failures uint64
	// gaps holds, for a kind, the images that are done and yet have nothing to put in its combined file.
	gaps map[*output.Kind]uint64
}

func summand(text string) uint64 {
	digest := sha256.Sum256([]byte(text))
	return binary.BigEndian.Uint64(digest[:])
}

// Add counts an image in.
func (c *Coverage) Add(record *Record) {
	if record.Status == Failed {
		c.failures += summand(record.Image + "\x00" + record.Error)
	}
	if !record.IsDone() {
		return
	}
	image := summand(record.Image + "\x00" + record.Pixels + " " + record.Request + record.Corrections.Effect)
	c.images += image
	if record.EditedMasks != "" {
		c.editedMasks += summand(record.Image + "\x00" + record.EditedMasks)
	}
	if record.Place.HasArea() {
		c.pixelAreas += summand(fmt.Sprint(record.Image, "\x00", record.Place.PixelArea, record.Place.AreaUnit))
	}
	if c.gaps == nil {
		c.gaps = map[*output.Kind]uint64{}
	}
	for _, kind := range output.Kinds {
		coversAll := kind.Combined != "" && kind.FirstImages == 0
		if coversAll && !slices.Contains(record.Saved, cmp.Or(kind.With, kind.Name)) {
			c.gaps[kind] += image
		}
	}
}

// AddToSplits counts an image in as a member of the data set's parts, if it is done.
func (c *Coverage) AddToSplits(record *Record, splits []string) {
	if record.IsDone() {
		c.members += summand(record.Image + "\x00" + strings.Join(splits, " "))
	}
}

// splitsDigest covers what one of a kind's files says of the splits. It is empty for a file that says nothing.
func (c *Coverage) splitsDigest(kind *output.Kind, name string) string {
	switch {
	case len(c.Splits) == 0 || kind == output.Nerfstudio:
		return ""
	case name != kind.Combined:
		return fmt.Sprintf("%016x", c.members)
	case kind.OnlyClasses:
		return fmt.Sprintf("%016x", summand(strings.Join(c.Splits, "\x00")))
	}
	return ""
}

// recipe has digests of the images, of the classes and of any gaps, with slashes between them. A digest of the splits
// may follow that of the classes, after a plus sign.
func (c *Coverage) recipe(kind *output.Kind, name string) string {
	labels := c.Classes
	if splits := c.splitsDigest(kind, name); splits != "" {
		labels += "+" + splits
	}
	if kind.OnlyClasses {
		return "/" + labels
	}
	images := c.images
	if kind.With == output.Masks.Name {
		images += c.editedMasks
	}
	if kind == output.Preview {
		images += c.failures // the page lists them
	}
	if kind == output.Table {
		images += c.pixelAreas
	}
	if c.gaps[kind] == 0 {
		return fmt.Sprintf("%016x/%s", images, labels)
	}
	return fmt.Sprintf("%016x/%s/%016x", images, labels, c.gaps[kind])
}

type recipeParts struct{ images, classes, splits, gaps string }

func parseRecipe(recipe string) (p recipeParts) {
	p.images, recipe, _ = strings.Cut(recipe, "/")
	recipe, p.gaps, _ = strings.Cut(recipe, "/")
	p.classes, p.splits, _ = strings.Cut(recipe, "+")
	return p
}

// gives compares the classes and the splits only where both sides know them. A file that was made without gaps stays
// right when a result that went into it is lost.
func (c *Coverage) gives(name string, entry *combinedFile) bool {
	made, own := parseRecipe(entry.Of), parseRecipe(c.recipe(output.Named(entry.Kind), name))
	agree := func(stored, now string) bool { return stored == "" || c.Classes == "" || stored == now }
	sameLabels := agree(made.classes, own.classes) && agree(made.splits, own.splits)
	return entry.Of != "" && made.images == own.images && sameLabels && (made.gaps == "" || made.gaps == own.gaps)
}
