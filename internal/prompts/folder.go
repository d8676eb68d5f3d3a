package prompts

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sambatch/sambatch/internal/textfile"
)

// labelFormat is a format with one file for each image.
type labelFormat struct {
	name, extension string
	// start matches the first part of such a file.
	start *regexp.Regexp
}

var (
	yoloFormat    = &labelFormat{"YOLO", ".txt", regexp.MustCompile(`^\s*(#.*\s+)*\d+([.,]0*)?([ \t]+[-+.,\deE]+){4}`)}
	vocFormat     = &labelFormat{"Pascal VOC", ".xml", regexp.MustCompile(`(?is)^\s*(<[?!].*?>\s*)*<annotation[\s>/]`)}
	labelmeFormat = &labelFormat{"labelme", ".json", regexp.MustCompile(`(?i)"(shapes|imagePath|imageData)"\s*:`)}
)

func (f *labelFormat) hasExtension(name string) bool {
	return strings.EqualFold(path.Ext(name), f.extension)
}

func (f *labelFormat) fits(file string) bool {
	return f.hasExtension(file) && f.start.Match(headOf(file))
}

// headOf returns the start of a file's text. It returns nothing for a pipe, which can be read only once.
func headOf(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	return startOf(textfile.NewReader(file))
}

func startOf(source io.Reader) []byte {
	head, _ := io.ReadAll(io.LimitReader(source, 8<<10)) // less will do
	return head
}

// labelFile is a file with the labels of one image.
type labelFile struct {
	// name is its path inside the folder of labels.
	name, path string
	// image is the one that it is named after, or else noImage says why there is none.
	image   string
	noImage error
}

// labelReader takes one label file of some format.
type labelReader func(text, labelFile) error

func (r *reader) labelFile(name, path string) labelFile {
	image, err := r.names.findStem(stemOf(name))
	return labelFile{name, path, image, err}
}

// onlyFile is for a label file that was given by itself.
func (r *reader) onlyFile() labelFile {
	name := filepath.Base(r.path)
	if path.Ext(name) == "" {
		// A pipe such as /dev/fd/63 is not named after the image 63.jpg.
		return labelFile{name: name, path: r.path, noImage: r.names.unknown(name)}
	}
	return r.labelFile(name, r.path)
}

// imageOf starts the entry of a label file's image, or returns nil if the file is skipped. The file's own name counts
// for more than the one that is written in it, which goes stale when both files are renamed.
func (r *reader) imageOf(file labelFile, written string) (*Image, error) {
	name, err := file.image, file.noImage
	ownStem, writtenBase := fold(stemOf(path.Base(file.name))), fold(path.Base(cleaned(written)))
	namesAnother := written != "" && ownStem != writtenBase && ownStem != stemOf(writtenBase)
	switch {
	case err == nil && namesAnother:
		r.note("label files that name another image inside, matched by their own names")
	case err != nil && written != "" && (namesAnother || path.Ext(file.name) == "" || !errors.Is(err, errUnknown)):
		name, err = r.names.find(path.Join(path.Dir(file.name), cleaned(written)))
		if err == nil && r.ByImage[name] != nil {
			err = r.names.unknown(stemOf(file.name))
		}
	}
	switch {
	case err != nil:
		return nil, r.skip(file.path, 0, stemOf(file.name), err)
	case r.ByImage[name] != nil:
		return nil, fmt.Errorf("%s has labels in %s too; keep one of the two", name, r.ByImage[name].File)
	}
	r.ByImage[name] = &Image{File: file.path, Line: 1}
	return r.ByImage[name], r.memory.reserve(entryBytes + len(file.path))
}

// readFolder tells the format from the files that are there.
func (r *reader) readFolder() error {
	r.memory.progress = func() float64 { return float64(len(r.ByImage)) / float64(len(r.names.images)) }
	files, err := r.listFolder()
	if err != nil {
		return err
	}
	format, err := r.formatOf(files)
	if err != nil {
		return err
	}
	switch format {
	case vocFormat:
		err = r.readNamedClasses(files, format, r.readVOC)
	case labelmeFormat:
		err = r.readNamedClasses(files, format, r.readLabelme)
	case geoJSONFormat:
		err = r.readNamedClasses(files, format, r.readGeoJSON)
	default:
		err = r.readYOLO(files)
	}
	if err == nil && len(r.ByImage) == 0 && len(r.Skipped) == 0 {
		return r.noLabelsAmong(files)
	}
	return err
}

var pictureExtension = regexp.MustCompile(`(?i)^\.(jpe?g|jfif|png|tiff?|bmp|webp|gif|hei[cf]|avif|p[bgpn]m|dng|mpo)$`)

// listFolder leaves out the images, which many tools keep beside their labels, and hidden files.
func (r *reader) listFolder() (files []string, err error) {
	// The walk holds a folder's whole listing, which may have a file for every image.
	if err := r.memory.reserve(len(r.names.images) * entryBytes); err != nil {
		return nil, err
	}
	err = fs.WalkDir(os.DirFS(r.path), ".", func(name string, entry fs.DirEntry, err error) error {
		isHidden := strings.HasPrefix(path.Base(name), ".")
		switch {
		case err != nil:
		case entry.IsDir() && name != "." && holdsCopies(filepath.Join(r.path, name)):
			return fs.SkipDir
		case entry.IsDir(), pictureExtension.MatchString(path.Ext(name)) && !isHidden:
		case isHidden:
			r.StrayFiles++
		default:
			if err = r.memory.reserve(len(name)); err == nil {
				files, err = appendWithin(r.memory, files, name)
			}
		}
		return err
	})
	return files, err
}

// holdsCopies reports whether a folder is Jupyter's for backups, or an earlier run's output. Neither has the user's labels.
func holdsCopies(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, ".sambatch"))
	return err == nil || filepath.Base(folder) == ".ipynb_checkpoints"
}

// formatOf prefers YOLO to any other format, since converters leave their YOLO files beside the originals.
func (r *reader) formatOf(files []string) (*labelFormat, error) {
	var found []*labelFormat
	var examples []string
	for _, format := range []*labelFormat{yoloFormat, vocFormat, labelmeFormat} {
		fits := func(name string) bool { return format.hasExtension(name) && format.fits(filepath.Join(r.path, name)) }
		if i := slices.IndexFunc(files, fits); i >= 0 {
			found = append(found, format)
			examples = append(examples, fmt.Sprintf("%s labels (%s)", format.name, files[i]))
		}
	}
	both := strings.Join(examples, " and ")
	switch {
	case len(found) == 0 && slices.ContainsFunc(files, geoJSONFormat.hasExtension):
		return geoJSONFormat, nil
	case len(found) == 0:
		return yoloFormat, nil // whose files may all be empty
	case len(found) > 1 && found[0] != yoloFormat:
		return nil, fmt.Errorf("this folder has %s; move one kind into a folder of its own", both)
	case len(found) > 1:
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s has %s, and only the YOLO labels were read; "+
			"to read the others, move them into a folder of their own", r.path, both))
	}
	return found[0], nil
}

func (r *reader) readNamedClasses(files []string, format *labelFormat, read labelReader) error {
	err := r.readEach(files, format, read, r.passOver)
	if err == nil {
		r.settleClasses()
	}
	return err
}

// passOver counts a file that has the labels' extension, but neither their content nor an image. --strict lists it.
func (r *reader) passOver(file labelFile) error {
	r.StrayFiles++
	if !r.Strict {
		return nil
	}
	return r.skip(file.path, 0, stemOf(file.name), file.noImage)
}

// readEach reads the files that are named after an image first, so that they have the first claim to it.
// Of the others, it gives those that do not look like labels to stray.
func (r *reader) readEach(files []string, format *labelFormat, read labelReader, stray func(labelFile) error) error {
	var others []labelFile
	for _, name := range files {
		if !format.hasExtension(name) {
			r.StrayFiles++
			continue
		}
		var err error
		if file := r.labelFile(name, filepath.Join(r.path, name)); file.noImage == nil {
			err = r.readLabelFile(file, read)
		} else {
			others, err = appendWithin(r.memory, others, file)
		}
		if err != nil {
			return err
		}
	}
	for _, file := range others {
		var err error
		if errors.Is(file.noImage, errUnknown) && !format.fits(file.path) {
			err = stray(file)
		} else {
			err = r.readLabelFile(file, read)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) readLabelFile(file labelFile, read labelReader) error {
	source, err := r.open(file.path)
	if err == nil {
		defer source.Close()
		err = read(source, file)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file.name, nameFormat(file.path, err))
	}
	return nil
}

var tableOrDataSet = regexp.MustCompile(`"(images|annotations|categories|prompts|bbox)"\s*:`)

// noLabelsAmong says what a folder has in place of label files.
func (r *reader) noLabelsAmong(files []string) error {
	const enough = 50
	var whole string
	for _, name := range files[:min(len(files), enough)] {
		file := filepath.Join(r.path, name)
		if err := foreignFormat(file); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if (vocFormat.hasExtension(name) || labelmeFormat.hasExtension(name)) && len(headOf(file)) == 0 {
			return fmt.Errorf("%s is empty; export the labels again", name)
		}
		if strings.EqualFold(path.Ext(name), ".csv") || tableOrDataSet.Match(headOf(file)) {
			whole = cmp.Or(whole, file)
		}
	}
	remedy := "name the folder that has a label file for each image"
	if whole != "" {
		remedy = "to read a file with the labels of many images, name that file, as in --prompts " + whole
	}
	return fmt.Errorf("this folder has no YOLO, Pascal VOC, labelme or GeoJSON label files; %s", remedy)
}
