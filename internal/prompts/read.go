package prompts

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"
	"unsafe"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/textfile"
)

// Options says how to read.
type Options struct {
	// Encoding is a name that textfile.CheckEncoding accepts.
	Encoding string
	// MaxMemory is the most that the whole process may hold, or 0 for no limit.
	MaxMemory int64
	// Locate is for GeoJSON. Without it, no image is on a map.
	Locate Locator
	Reading
}

// maxWarnings keeps a folder of label files from filling the screen.
const maxWarnings = 5

// reader fills a Set. It holds what is needed only until the Set is complete.
type reader struct {
	*Set
	Reading
	source         Source
	path, encoding string
	names          *names
	classes        map[string]int
	memory         *meter
	packer         packer
	// repairs says, for --strict, what was wrong with each box that was repaired.
	repairs  map[*sambatch.Box]string
	supposed supposedCorners
	// notUnicode counts the files that were taken as Windows-1252.
	notUnicode int
	locate     Locator
	rasters    rasters
	// hasGeoJSON says that the coordinates are known to be pixels, however small they are.
	hasGeoJSON bool
}

// text can be read from its start any number of times.
type text interface{ Reader() io.Reader }

// Read tells the format from the content. Root is the images' folder, and images are their names, which it sorts.
func Read(path, root string, images []string, options Options) (*Set, error) {
	return ReadSource(Source{Path: path}, root, images, options)
}

// ReadSource is Read for a part of a data set.
func ReadSource(source Source, root string, images []string, options Options) (*Set, error) {
	path := source.Path
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("prompts: %w", err)
	}
	r := newReader(path, root, images, options)
	r.source = source
	if folder := cleaned(source.Folder); folder != "." {
		r.names.folder = folder
	}
	if info.IsDir() {
		whole, _ := filepath.Abs(path) // without it, fewer names match
		r.names.labelFolder = filepath.ToSlash(whole)
		err = r.readWith(r.readFolder)
	} else {
		err = nameFormat(path, r.readFile())
	}
	if r.notUnicode > maxWarnings {
		more := fmt.Sprintf("%d more files in %s are not Unicode either", r.notUnicode-maxWarnings, path)
		r.Warnings = append(r.Warnings, more)
	}
	switch {
	case err != nil && len(r.Warnings) > 0:
		// A garbled name may well be the cause.
		return nil, fmt.Errorf("prompts %s: %w\n%s", path, err, r.Warnings[0])
	case err != nil:
		return nil, fmt.Errorf("prompts %s: %w", path, err)
	}
	r.PeakBytes = r.memory.peak - r.memory.start
	return r.Set, nil
}

func newReader(path, root string, images []string, options Options) *reader {
	memory := &meter{limit: options.MaxMemory}
	return &reader{
		Set:  &Set{ByImage: map[string]*Image{}},
		path: path, encoding: options.Encoding, Reading: options.Reading, locate: options.Locate,
		names: newNames(root, images, memory), classes: map[string]int{},
		memory: memory, packer: packer{memory: memory}, repairs: map[*sambatch.Box]string{},
	}
}

// open warns of a file whose encoding is a guess.
func (r *reader) open(path string) (*textfile.File, error) {
	file, err := textfile.Open(path, cmp.Or(r.encoding, declaredEncoding(path)))
	if err != nil || file.NotUnicodeLine == 0 {
		return file, err
	}
	r.notUnicode++
	if r.notUnicode <= maxWarnings {
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s is not Unicode at line %d, so all of it was read as "+
			"Windows-1252; correct that line, or name the file's encoding with --encoding", path, file.NotUnicodeLine))
	}
	return file, nil
}

func (r *reader) readFile() error {
	file, err := r.open(r.path)
	if err != nil {
		return err
	}
	defer file.Close()
	r.memory.progress = file.Progress
	return r.readWith(func() error { return r.parse(file) })
}

// readWith fills the Set through one format's reader, and then does what is the same for all formats.
func (r *reader) readWith(read func() error) error {
	warnings, notUnicode := r.Warnings, r.notUnicode
	err := read()
	if r.names.startAgain() {
		r.Set, r.notUnicode = &Set{ByImage: map[string]*Image{}, Warnings: warnings}, notUnicode
		r.supposed = supposedCorners{}
		clear(r.classes)
		clear(r.repairs)
		err = read()
	}
	if err != nil {
		return err
	}
	r.LooseNames = len(r.names.loose)
	if r.names.numberWarning != "" {
		r.Warnings = append(r.Warnings, r.path+": "+r.names.numberWarning)
	}
	for _, img := range r.ByImage {
		img.strict = r.Strict
	}
	for _, step := range []func() error{r.checkCorners, r.judge, r.settleFractions, r.spreadCommon} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) parse(source text) error {
	first, err := firstCharacter(source)
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("the file is empty")
	case err != nil:
		return err
	case (first == '{' || first == '[') && isGeoJSON(r.path, startOf(source.Reader())):
		err = r.readOnlyGeoJSON(source)
	case first == '{' || first == '[':
		err = r.readJSON(source)
	case first == '<' && vocFormat.start.Match(startOf(source.Reader())):
		err = r.readVOC(source, r.onlyFile())
	case yoloFormat.hasExtension(r.path) && yoloFormat.start.Match(startOf(source.Reader())):
		return r.readYOLOFile(source)
	default:
		err = r.readCSV(source)
	}
	if err == nil && r.COCO == nil {
		r.settleClasses()
	}
	return err
}

func firstCharacter(source text) (rune, error) {
	characters := bufio.NewReader(source.Reader())
	for {
		character, _, err := characters.ReadRune()
		if err != nil || !unicode.IsSpace(character) {
			return character, err
		}
	}
}

func atLine(line int, err error) error {
	if err != nil {
		return fmt.Errorf("line %d: %w", line, err)
	}
	return nil
}

// image returns the entry of one of the run's images, which it starts if need be.
func (r *reader) image(name string, line int) *Image {
	if r.ByImage[name] == nil {
		r.ByImage[name] = &Image{File: r.path, Line: line}
	}
	return r.ByImage[name]
}

// objectBytes is what a prompt takes, apart from its points and fields.
const objectBytes = int(unsafe.Sizeof(Object{}) + unsafe.Sizeof(sambatch.Box{}))

// add keeps an object, if there is room for it.
func (r *reader) add(img *Image, object Object) (err error) {
	if err := r.memory.reserve(objectBytes); err != nil {
		return err
	}
	img.Objects, err = appendWithin(r.memory, img.Objects, object)
	return err
}

func finite(text string) (float64, bool) {
	value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return value, err == nil && !math.IsNaN(value-value) && !strings.ContainsAny(text, "_xX")
}
