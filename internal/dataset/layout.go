package dataset

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sambatch/sambatch/internal/prompts"
)

// Layout says where a run's labels are, and how its images are split. Shards store it, so that a merge needs no images.
type Layout struct {
	// Format is one of Formats for a data set, and empty for --images.
	Format  string           `json:"format,omitempty"`
	Sources []prompts.Source `json:"sources,omitempty"`
	Splits  Splits           `json:"splits,omitempty"`
	// LeftOut names the images that lie among the data set's, but that it does not list. Their labels are no fault.
	LeftOut []string `json:"left_out,omitempty"`

	// Indexes are the files that describe the data set, and ClassFile is the one that names its classes.
	Indexes   []string `json:"-"`
	ClassFile string   `json:"-"`
	Warnings  []string `json:"-"`
}

// Read returns the prompts of all sources. Root is the images' folder, and images are their names, which it sorts.
func (l *Layout) Read(root string, images []string, options prompts.Options) (*prompts.Set, error) {
	sets, err := l.readEach(root, images, options)
	if err != nil {
		return nil, err
	}
	return l.join(sets, options)
}

// readEach goes on after a fault for --strict, which lists every problem at once.
func (l *Layout) readEach(root string, images []string, options prompts.Options) (sets []*prompts.Set, err error) {
	images = append(images, l.LeftOut...)
	slices.Sort(images)
	var faults []string
	for _, source := range l.Sources {
		among := images
		if l.Format != "" {
			among = inFolder(images, source.Folder)
		}
		if len(among) == 0 {
			return nil, fmt.Errorf("%s has no images for %s; put them there, or move those labels away", from(root, source.Folder), source.Path)
		}
		set, err := prompts.ReadSource(source, root, among, options)
		if err != nil && (!options.Strict || len(l.Sources) == 1) {
			return nil, err
		} else if err != nil {
			faults = append(faults, err.Error())
		}
		sets = append(sets, set)
	}
	if faults != nil {
		return nil, fmt.Errorf("%s", strings.Join(faults, "\n"))
	}
	return sets, nil
}

// inFolder returns the part of a sorted list that is in a folder, or all of it for "".
func inFolder(images []string, folder string) []string {
	if folder == "" {
		return images
	}
	start, _ := slices.BinarySearch(images, folder+"/")
	end, _ := slices.BinarySearch(images, folder+string('/'+1))
	return images[start:end:end]
}

func (l *Layout) join(sets []*prompts.Set, options prompts.Options) (*prompts.Set, error) {
	if l.Format == COCO {
		if err := checkOneFileEach(sets); err != nil {
			return nil, err
		}
	}
	set, err := prompts.Join(sets, options)
	if err != nil {
		return nil, err
	}
	for _, name := range l.LeftOut {
		delete(set.ByImage, name)
	}
	if l.Format == VOC && len(l.Sources) > 0 && l.Sources[0].Classes == nil {
		sortClasses(set)
	}
	return set, nil
}

// checkOneFileEach refuses what may be two versions of the labels, which would give each object two masks.
func checkOneFileEach(sets []*prompts.Set) error {
	seen := map[string]*prompts.Image{}
	for _, set := range sets {
		for _, name := range sortedKeys(set.ByImage) {
			img := set.ByImage[name]
			if earlier := seen[name]; earlier != nil && !earlier.HasSamePrompts(img) {
				return fmt.Errorf("%s and %s have different labels for %s; move one away, or choose with --images and --prompts",
					earlier.File, img.File, name)
			}
			seen[name] = img
		}
	}
	return nil
}

// sortClasses gives VOC's names the numbers that they usually have, which do not depend on the first image.
func sortClasses(set *prompts.Set) {
	if set.Classes == nil {
		return
	}
	sorted, numbers := slices.Sorted(slices.Values(set.Classes)), make([]int, len(set.Classes))
	for class, name := range set.Classes {
		numbers[class], _ = slices.BinarySearch(sorted, name)
	}
	set.Renumber(numbers)
	set.Classes = sorted
}

// Absolute returns the layout with paths that hold from any working folder.
func (l *Layout) Absolute() *Layout {
	whole := *l
	whole.Sources = slices.Clone(l.Sources)
	for i := range whole.Sources {
		whole.Sources[i].Path = absolute(whole.Sources[i].Path)
	}
	return &whole
}

func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil {
		return whole
	}
	return path
}

// Describe says in a few words what was found, such as "YOLO, 9 images (train 7, val 2), 2 classes (cat, dog)".
// Classes is nil for automatic masks.
func (l *Layout) Describe(images []string, classes []string) string {
	var parts []string
	if l.Format != "" {
		parts = append(parts, titles[l.Format])
	}
	counts := map[string]int{}
	for _, image := range images {
		splits := l.Splits.Of(image)
		for _, split := range splits {
			counts[split]++
		}
		if len(splits) == 0 {
			counts[""]++
		}
	}
	var shares []string
	for _, split := range l.Splits {
		shares = append(shares, fmt.Sprint(split.Name, " ", counts[split.Name]))
	}
	if counts[""] > 0 && shares != nil {
		shares = append(shares, fmt.Sprint("no split ", counts[""]))
	}
	if shares == nil {
		shares = []string{"no splits"}
	}
	parts = append(parts, fmt.Sprintf("%s (%s)", counted(len(images), "image", "images"), strings.Join(shares, ", ")))
	if classes != nil {
		parts = append(parts, l.describeClasses(classes))
	}
	return strings.Join(parts, ", ")
}

func (l *Layout) describeClasses(classes []string) string {
	const mostShown = 3
	text := counted(len(classes), "class", "classes")
	if len(classes) > mostShown {
		classes = append(classes[:mostShown:mostShown], "...")
	}
	if len(classes) > 0 {
		text += " (" + strings.Join(classes, ", ") + ")"
	}
	if l.ClassFile != "" {
		text += " from " + path.Base(filepath.ToSlash(l.ClassFile))
	}
	return text
}

func counted(count int, one, several string) string {
	if count == 1 {
		return "1 " + one
	}
	return fmt.Sprint(count, " ", several)
}
