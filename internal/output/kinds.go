// Package output has the formats that a run can save, one source file each. It says what each file holds, and
// leaves the disk to package folder.
package output

import (
	"image"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/geo"
	"github.com/sambatch/sambatch/internal/mask"
	"github.com/sambatch/sambatch/internal/preview"
	"github.com/sambatch/sambatch/internal/prompts"
	"github.com/sambatch/sambatch/internal/wholefile"
)

// Kinds is every format. A run saves them in this order.
var Kinds = []*Kind{
	Embeddings, stride4, stride8, Masks, Preview, coco, yolo, Links, amg, labels, colmap, Nerfstudio,
	Cutouts, binaryMask, GeoJSON, LabelTIFF, Table, Skipped,
}

// Source is what a kind's files are made from.
type Source int

// FromMasks is the default. FromPicture takes the decoded image as well as its masks.
const (
	FromMasks Source = iota
	FromPicture
	FromEmbedding
	FromPath
)

// Kind is one format: files for each image, files that combine all images, or both.
type Kind struct {
	// Name is what --save and the journal call it.
	Name string
	// With names the kind that is saved whenever this one is. --save does not take an Unlisted kind.
	With     string
	Unlisted bool

	Source Source
	// Files names an image's files. After them comes one Numbered file for each mask, if that is set.
	Files    func(image string) []string
	Numbered func(image string, number int) string
	// NumberOf undoes Numbered: it gives such a file's number and the first file of its image, or else "".
	NumberOf func(file string) (first string, number int)
	Write    func(Sink, *Image) error
	// FormerName is where earlier releases put an image's one file.
	FormerName func(image string) string
	// FirstImages, if set, is how many of a run's images get files.
	FirstImages int

	// Combined is the file that covers all images, and Combine writes it.
	Combined string
	Combine  func(Sink, *Run) error
	// Companions names what goes with that file: links, and without a Target, more files that Combine writes.
	// Each matches one of CompanionPatterns, as in path.Match.
	Companions        func(*Run) []Link
	CompanionPatterns []string
	// OnlyClasses says that the combined file depends on the names of the classes and splits, and not on any image.
	OnlyClasses bool

	// Inverts says that --invert changes the files.
	Inverts bool
	// Simplifies says that --simplify changes an image's files.
	Simplifies bool
	// IsPlaced says that the files depend on the image's georeferencing.
	IsPlaced bool
	// NeedsOriginal says that the files take the image's pixels at full size.
	NeedsOriginal bool
	// HasLabels says that an image's files name its objects' classes and source ids.
	HasLabels bool
	// DropsNames says that the files' names leave out part of the image's, so that two images could share one.
	DropsNames bool
	// Expendable says that nobody edits the files by hand, so that a doubtful one is not worth keeping a copy of.
	Expendable bool
}

// Sink takes files by their names in the output folder, which have forward slashes.
type Sink interface {
	File(name string, content wholefile.Content) error
	Link(Link) error
}

// Link is a name in the output folder that leads to an input.
type Link struct{ Name, Target string }

// Image is what one image's files are written from. Only what the kind's Source names need be set.
type Image struct {
	sambatch.Result
	// Path is the image's own file.
	Path string
	// Split is the part of its data set, such as train, or empty.
	Split string
	// Given is the run's prompts, or nil for automatic masks.
	Given *prompts.Set
	// Simplify is how many pixels a polygon may stray from its mask.
	Simplify   float64
	Objects    []prompts.Object
	Invert     bool
	Transforms *Transforms
	// FullSizeOnly leaves out nerfstudio's smaller masks.
	FullSizeOnly bool
	// ReadMask returns what is not black in an image file of the given size.
	ReadMask func(path string, size image.Point) (mask.RLE, error)
	// IgnoredOrientation returns the image's EXIF orientation if the masks are of the stored pixels, and else 1.
	IgnoredOrientation func() (int, error)
	// EmbeddingType is one of EmbeddingTypes.
	EmbeddingType string
	// Place is the image's georeferencing, or nil. InPixels keeps GeoJSON off the map.
	Place    *geo.Reference
	InPixels bool
	// Original is the image at full size. It may be nil if there are no masks.
	Original Original
	// Multimask says that each prompt has three masks, and Stored that the masks came from ParseMasks.
	Multimask, Stored bool
}

// Run is what the combined files are written from.
type Run struct {
	Model, COCOForm string
	Simplify        float64
	// Splits names the data set's parts, in order. It is empty if there are none.
	Splits []string
	// Prompts is nil for automatic masks.
	Prompts    *prompts.Set
	Transforms *Transforms
	// Images yields every input in order, and Find returns one by name.
	Images iter.Seq[Outcome]
	Find   func(name string) Outcome
	// ImagesIn yields the inputs of one split.
	ImagesIn func(split string) iter.Seq[Outcome]
	// Read returns a file of the output folder.
	Read   func(name string) ([]byte, error)
	Notice func(string)
	// Multimask says that each prompt has three masks.
	Multimask bool
	// Folder is the output folder's absolute path, with links resolved.
	Folder string
	// NoLinks says that the output folder's disk cannot hold links.
	NoLinks bool

	page preview.Page
}

// Outcome is what became of one input.
type Outcome struct {
	Name, Split string
	// Splits has all of the image's, of which Split is the first. One folder may serve as both train and val.
	Splits []string
	Done   bool
	// Path is the image's file or archive, if it has had its turn.
	Path string
	// Error is why the image failed.
	Error string
	Size  image.Point
	// Place has the size of the image's pixels, or is nil.
	Place *geo.Reference
	// Saved names the kinds whose files are whole and up to date.
	Saved []string
}

// Has reports whether the image belongs in a combined file that is built from a kind.
func (o Outcome) Has(kind string) bool { return o.Done && slices.Contains(o.Saved, kind) }

// Named returns a kind, or nil.
func Named(name string) *Kind {
	for _, kind := range Kinds {
		if kind.Name == name {
			return kind
		}
	}
	return nil
}

// Names returns what --save takes.
func Names() (names []string) {
	for _, kind := range Kinds {
		if !kind.Unlisted {
			names = append(names, kind.Name)
		}
	}
	return names
}

// Select returns the named kinds, and those that are saved with them.
func Select(names []string) (selected []*Kind) {
	for _, kind := range Kinds {
		bringsIt := func(other *Kind) bool { return other.With == kind.Name && slices.Contains(names, other.Name) }
		if slices.Contains(names, kind.Name) || slices.ContainsFunc(Kinds, bringsIt) {
			selected = append(selected, kind)
		}
	}
	return selected
}

// UsesMasks reports whether the files change with the prompts.
func (k *Kind) UsesMasks() bool { return k.Source == FromMasks || k.Source == FromPicture }

// FileNames returns an image's files. The count of all of them matters only to a kind with numbered files.
func (k *Kind) FileNames(image string, count int) []string {
	if k.Files == nil {
		return nil
	}
	names := k.Files(image)
	for number := 0; k.Numbered != nil && len(names) < count; number++ {
		names = append(names, k.Numbered(image, number))
	}
	return names
}

func stem(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }
