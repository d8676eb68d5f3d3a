package imageio

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"os"
	"runtime"

	"github.com/sambatch/sambatch/internal/imageio/tiff"
)

// This file opens a TIFF that is read by cells: for windows, or for chosen bands, a stretch or a page.

// The default limits for a TIFF that is read by window.
const (
	MaxWindowedPixels    = 250_000_000_000
	MaxWindowedFileBytes = 1 << 40
)

// readsCells reports whether a TIFF is read by cells.
func (r Reader) readsCells() bool { return r.ByWindow || r.Page > 0 || r.Colours != Colours{} }

// version tells a file on the disk from what it was earlier.
type version struct {
	path            string
	bytes, modified int64
}

func versionOf(file *os.File) (version, error) {
	info, err := file.Stat()
	if err != nil {
		return version{}, err
	}
	return version{file.Name(), info.Size(), info.ModTime().UnixNano()}, nil
}

// knownContents spares each page of a stack a pass through all the others' directories.
var knownContents = cache[version, *tiff.Contents]{limit: 8}

func contentsOf(source *tiff.File, v version) (*tiff.Contents, error) {
	if v.path == "" {
		return tiff.ReadContents(source)
	}
	return knownContents.get(v, 1, func() (*tiff.Contents, error) { return tiff.ReadContents(source) })
}

func isTIFF(file io.ReaderAt) bool {
	var head [4]byte
	_, err := file.ReadAt(head[:], 0)
	return err == nil && tiffFormat.matches(head[:])
}

// CountPages returns how many slices or time points a TIFF has. Any other file has 1.
func CountPages(path string) (_ int, err error) {
	defer contain(&err)
	file, fileBytes, err := openRegular(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if !isTIFF(file) {
		return 1, nil
	}
	contents, err := tiff.ReadContents(tiff.NewFile(file, fileBytes))
	if err == nil && contents.Broken {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return 0, explainTIFF(err)
	}
	return len(contents.Slices), nil
}

func explainTIFF(err error) error {
	if errors.As(err, new(tiff.NoSuchBand)) || errors.As(err, new(*os.PathError)) {
		return err
	}
	return (&File{format: tiffFormat}).explain(nameUnsupported(err))
}

// onDisk reads only a TIFF's directories. The file is opened again for its pixels.
func (r Reader) onDisk(file *os.File) (*File, error) {
	v, err := versionOf(file)
	if err != nil {
		return nil, err
	}
	f := &File{reader: r, format: tiffFormat, version: v}
	return f, f.inspectCells(tiff.NewFile(file, v.bytes), 0)
}

// inspectCells checks the picture of a file that takes heldBytes of memory itself.
func (f *File) inspectCells(source *tiff.File, heldBytes int64) (err error) {
	defer contain(&err)
	picture, err := f.openPicture(source)
	if err != nil {
		return err
	}
	exif, given, xmp := source.Metadata()
	f.exifOrientation, f.cellsTurn = exif, turns[orientationOf(exif, given, xmp)]
	if f.reader.IgnoreOrientation {
		f.cellsTurn = turn{}
	}
	return f.setCost(picture.Cost(), heldBytes)
}

func (f *File) openPicture(source *tiff.File) (*tiff.Picture, error) {
	if err := refuseCameraRaw(source); err != nil {
		return nil, err
	}
	contents, err := contentsOf(source, f.version)
	if err != nil {
		return nil, explainTIFF(err)
	}
	page, bands := f.reader.Page, f.reader.Colours.bands()
	if page > len(contents.Slices) {
		return nil, noSuchPage(page, len(contents.Slices))
	}
	slice := contents.Slices[max(page-1, 0)]
	picture, err := tiff.OpenPicture(source, slice, bands)
	if err != nil {
		return nil, explainTIFF(err)
	}
	// What the user chose to leave out is not counted.
	f.BandsLeftOut, f.PagesLeftOut = picture.BandsLeftOut, contents.Pages-picture.PagesRead
	if bands != nil {
		f.PagesLeftOut = contents.Pages - len(slice)
	}
	if page > 0 {
		f.PagesLeftOut = 0
	}
	if page > 0 && bands == nil {
		f.BandsLeftOut += len(slice) - picture.PagesRead
	}
	return picture, nil
}

func noSuchPage(page, pages int) error {
	return fmt.Errorf("it has no page %d, only %d that can be read; choose another", page, pages)
}

// cellBudget divides the memory for reading by cells.
type cellBudget struct {
	workers                 int
	cacheBytes, workerBytes float64
}

func (r Reader) budget(c tiff.Cost) (b cellBudget) {
	const usualCache, mostCache, mostWorkers, allWorkersBytes = 16 << 20, 192 << 20, 8, 64 << 20
	const bytesPerColumn, overviewBytes = 32, 8 << 20
	rowBytes := float64(c.KeptBytes) * float64(c.Size.X)
	cellBytes := float64(c.KeptBytes) * float64(c.Cell.X) * float64(c.Cell.Y)
	b.workers, b.cacheBytes = 1, cellBytes
	b.workerBytes = c.DecoderBytes + cellBytes + bytesPerColumn*float64(c.Cell.X)
	if !r.ByWindow {
		return b
	}
	b.workerBytes += float64(sumBytes(min(c.Size.X, usualWindowSide)))
	if c.Size.X*c.Size.Y > mostAveragedPixels {
		b.workerBytes += overviewBytes
	}
	b.workers = max(min(runtime.GOMAXPROCS(0), mostWorkers, int(allWorkersBytes/b.workerBytes)), 1)
	wanted := float64(usualCache)
	if c.Cell.X >= c.Size.X {
		// A row of tiles needs the same strips, and the next row begins before it has ended.
		rows := cmp.Or(r.TileSize, usualWindowSide/2)*5/4 + 2*c.Cell.Y
		wanted = min(max(wanted, rowBytes*float64(rows)), mostCache)
	}
	b.cacheBytes = max(min(wanted, 1.01*rowBytes*float64(c.Size.Y)+usualCache/16), cellBytes)
	return b
}

// usualWindowSide is the most that the models ask of Windows.Read.
const usualWindowSide = 2048

// setCost is setSize for a file that is read by cells.
func (f *File) setCost(c tiff.Cost, heldBytes int64) error {
	r := f.reader
	if err := f.checkPixels(c.Size, r.ByWindow); err != nil {
		return err
	}
	if limit := max(r.MaxPixels, MaxPixels); int64(c.Cell.X) > limit/int64(c.Cell.Y) {
		return fmt.Errorf("each of its compressed strips or tiles has %d x %d pixels, over the limit of %d; "+
			"save it with smaller tiles, or raise --max-pixels", c.Cell.X, c.Cell.Y, limit)
	}
	b := r.budget(c)
	need := b.cacheBytes + float64(b.workers)*b.workerBytes + 64*float64(c.Size.X+c.Size.Y)
	if r.ByWindow {
		// An overview is gathered at twice its size, and a turned window is copied.
		window := 3 * float64(min(c.Size.X, usualWindowSide)) * float64(min(c.Size.Y, usualWindowSide))
		need += window
		if f.cellsTurn != (turn{}) {
			need += float64(b.workers) * window
		}
	} else {
		need += 3 * float64(c.Size.X) * float64(c.Size.Y)
	}
	if r.Colours.stretches() {
		need += percentileBytes
	}
	f.size, f.NeedBytes = c.Size, filesAtOnce*heldBytes+int64(min(need, 1<<60))
	return nil
}

func (f *File) openContent() (source *tiff.File, closeFile func() error, err error) {
	if f.version.path == "" {
		return tiff.NewFile(bytes.NewReader(f.Data), int64(len(f.Data))), func() error { return nil }, nil
	}
	file, _, err := openRegular(f.version.path)
	if err != nil {
		return nil, nil, err
	}
	if now, err := versionOf(file); err != nil || now != f.version {
		return nil, nil, errors.Join(errors.New("it changed while it was read; run again"), err, file.Close())
	}
	return tiff.NewFile(file, f.version.bytes), file.Close, nil
}

func (f *File) openTIFF(ctx context.Context) (Windows, error) {
	cells, err := f.openCells(ctx)
	if err != nil {
		return nil, err
	}
	return &windows{source: cells, turn: f.turn()}, nil
}

func (f *File) openCells(ctx context.Context) (*tiffCells, error) {
	source, closeFile, err := f.openContent()
	if err != nil {
		return nil, err
	}
	picture, err := f.openPicture(source)
	if err != nil {
		return nil, errors.Join(err, closeFile())
	}
	budget := f.reader.budget(picture.Cost())
	cells := &tiffCells{
		picture: picture, stretches: f.reader.Colours.stretches(), closeFile: closeFile,
		workers: make(chan *cellWorker, budget.workers), cache: &cache[cellKey, *cell]{limit: int64(budget.cacheBytes)},
	}
	for range budget.workers {
		cells.workers <- &cellWorker{}
	}
	if err := cells.findRamps(ctx, f.reader.Colours); err != nil {
		return nil, errors.Join(err, closeFile())
	}
	return cells, nil
}

// decodeCells returns the whole picture.
func (f *File) decodeCells() (*Image, error) {
	ctx := context.Background()
	cells, err := f.openCells(ctx)
	if err != nil {
		return nil, err
	}
	defer cells.close() //nolint:errcheck // it was only read
	pixels := newPicture(cells.size())
	err = cells.read(ctx, func(g grid) error {
		_, err := g.copyTo(pixels, image.Point{})
		return err
	})
	if err != nil {
		return nil, err
	}
	return &Image{raster: pixels.raster(), stored: pixels.Size, turn: f.turn()}, nil
}
