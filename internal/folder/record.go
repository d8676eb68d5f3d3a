package folder

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/sambatch/sambatch/internal/geo"
	"github.com/sambatch/sambatch/internal/output"
)

// The values of Status.
const (
	Done   = "done"
	Failed = "failed"
	// Pending is an image whose work a run has found, and not yet done.
	Pending = "pending"
	// Writing is an image whose files are being replaced.
	Writing = "writing"
	// Absent is an image that is no longer among the inputs.
	Absent = "absent"
)

// Record is one input, and the results that the folder has of it.
type Record struct {
	Image string `json:"image"`
	// RawName keeps a name that is not UTF-8, which JSON would change.
	RawName []byte `json:"raw_name,omitempty"`
	Status  string `json:"status"`
	Error   string `json:"error,omitempty"`
	// Saved and OutOfDate sum up Results for other programs.
	Saved     []string `json:"saved,omitempty"`
	OutOfDate []string `json:"out_of_date,omitempty"`

	// Source is the run's --images. Path is the image's file or archive, unless that is Image inside Source.
	Source string `json:"source,omitempty"`
	Path   string `json:"path,omitempty"`
	// Page is the slice of that file, from 1, where each is an image of its own.
	Page int `json:"page,omitempty"`
	// Gone says that the file was not there.
	Gone bool `json:"gone,omitempty"`
	Seen
	// Pixels is sambatch.Decoded's Digest, or empty if the file as it is now has not been decoded.
	Pixels       string `json:"pixels,omitempty"`
	ExifIgnored  bool   `json:"exif_ignored,omitempty"`
	Width        int    `json:"width,omitempty"`
	Height       int    `json:"height,omitempty"`
	BandsLeftOut int    `json:"bands_left_out,omitempty"`
	PagesLeftOut int    `json:"pages_left_out,omitempty"`
	// Place is a TIFF's georeferencing and the size of its pixels. It is nil until some run needs it.
	Place *geo.Reference `json:"place,omitempty"`

	// Request is a digest of the image's prompts, or of its ROI mask.
	Request string `json:"request,omitempty"`
	ROI     Seen   `json:"roi,omitzero"`
	// Simplify is the tolerance that was last asked of its polygons.
	Simplify float64 `json:"simplify,omitempty"`
	// InPixels says that its GeoJSON was last asked for in pixels, although it is on a map.
	InPixels bool `json:"geojson_in_pixels,omitempty"`
	// Labels is a digest of the class names and source ids in this run's prompts, or empty if they are not known.
	Labels string `json:"-"`
	// EditedMasks is the digest of the mask file, if someone has edited it.
	EditedMasks string `json:"edited_masks,omitempty"`
	// Results are keyed by kind. They must be the last field of a line.
	Results map[string]*Result `json:"results,omitempty"`

	// line is what the record was read from, and written is when that journal was last written, in nanoseconds.
	line    []byte
	written int64
}

// Seen is an input file. Its content identifies it, and its size and time only spare reading it again.
type Seen struct {
	Bytes    int64 `json:"bytes"`
	Modified int64 `json:"modified"`
	// ArchiveModified is the time of the archive that holds the file, since many give all members one fixed time.
	ArchiveModified int64  `json:"archive_modified,omitempty"`
	Content         string `json:"content,omitempty"`
}

// Result is the files of one kind. Their names follow from the kind and the image, so a journal can name no others.
type Result struct {
	// Of is a digest of what the files were made from. The result is up to date while that is the record's recipe.
	Of    string  `json:"of"`
	Files []Stamp `json:"files"`
	// Labels is the record's, for files that name classes and source ids. Those of earlier releases name none.
	Labels string `json:"labels,omitempty"`
	// Trouble is empty, damaged or missing.
	Trouble string `json:"trouble,omitempty"`
	// Before is what this result is replacing, for as long as that takes.
	Before *Result `json:"before,omitempty"`
}

// The values of Trouble: some files are missing or truncated, or all are missing.
const (
	damaged = "damaged"
	missing = "missing"
)

// Stamp is a file as it was written.
type Stamp struct {
	Bytes int64 `json:"bytes"`
	// Digest is of the content, or of a link's target. A file from format version 1 has none.
	Digest string `json:"sha256,omitempty"`
	Link   bool   `json:"link,omitempty"`
	// Edited says that someone has changed the file since.
	Edited bool `json:"edited,omitempty"`
	// Theirs says that no link was made, since the user's own file or link was already the input.
	Theirs bool `json:"theirs,omitempty"`
}

func (r *Result) files() []Stamp {
	if r == nil {
		return nil
	}
	return r.Files
}

// stamp returns nil for a file that is not ours.
func (r *Result) stamp(i int) *Stamp {
	if i >= len(r.files()) || r.Files[i].Theirs {
		return nil
	}
	return &r.Files[i]
}

func (r *Result) isEdited() bool {
	return slices.ContainsFunc(r.files(), func(s Stamp) bool { return s.Edited })
}

// IsDone is false for a nil record.
func (r *Record) IsDone() bool { return r != nil && r.Status == Done }

// Location returns the image's file or archive, or "" if format version 1 did not say.
func (r *Record) Location() string {
	if r.Path != "" || r.Source == "" {
		return r.Path
	}
	return filepath.Join(r.Source, filepath.FromSlash(r.Image))
}

// Locate sets where the image is.
func (r *Record) Locate(source, path string) {
	r.Source, r.Path = source, ""
	if r.Location() != path {
		r.Path = path
	}
}

// recipe is a digest of all that a kind's files depend on, beyond the manifest.
func (r *Record) recipe(kind *output.Kind) string {
	switch kind.Source {
	case output.FromEmbedding:
		return Digest([]byte(r.Pixels))
	case output.FromPath:
		// A link goes out of date with the labels beside it, since an image without labels would pass for background.
		return Digest([]byte(r.Pixels + " " + r.Request + " " + output.AsText(r.Location())))
	}
	if kind.IsPlaced {
		return r.placedRecipe(kind)
	}
	if kind.Simplifies && r.Simplify > 0 {
		return Digest(fmt.Appendf(nil, "%s %s %g", r.Pixels, r.Request, r.Simplify))
	}
	return Digest([]byte(r.Pixels + " " + r.Request))
}

// UprightPlace is Place for the picture that the masks are of.
func (r *Record) UprightPlace() *geo.Reference { return r.Place.Upright(r.ExifIgnored) }

func (r *Record) placedRecipe(kind *output.Kind) string {
	place, _ := json.Marshal(r.UprightPlace()) // its numbers are finite
	text := fmt.Appendf(nil, "%s %s %s", r.Pixels, r.Request, place)
	if kind == output.GeoJSON {
		text = fmt.Appendf(text, " %g %t", r.Simplify, r.InPixels)
	}
	return Digest(text)
}

// Has reports whether a kind's files are whole and up to date.
func (r *Record) Has(kind *output.Kind) bool {
	result := r.Results[kind.Name]
	return result != nil && result.Of == r.recipe(kind) && result.Trouble == "" && result.Before == nil
}

// Lacks returns those of the kinds that are to be made. A result that is out of date and edited cannot be.
func (r *Record) Lacks(kinds []*output.Kind) (lacking []*output.Kind) {
	for _, kind := range kinds {
		result := r.Results[kind.Name]
		blocked := result.isEdited() && result.Of != r.recipe(kind)
		if !r.Has(kind) && !blocked || r.hasOtherLabels(result) {
			lacking = append(lacking, kind)
		}
	}
	return lacking
}

// hasOtherLabels reports whether a result names classes or source ids that have since changed, and may be replaced.
func (r *Record) hasOtherLabels(result *Result) bool {
	return result != nil && result.Labels != "" && r.Labels != "" && result.Labels != r.Labels && !result.isEdited()
}

// HasWork reports whether the folder holds anything of the image but its preview.
func (r *Record) HasWork() bool {
	for name, result := range r.Results {
		if name != output.Preview.Name && result.Trouble != missing {
			return true
		}
	}
	return false
}

// Rename gives Request another digest of the same prompts, which puts no result out of date.
func (r *Record) Rename(request string) {
	earlier := *r
	r.Request = request
	for name, result := range r.Results {
		if kind := output.Named(name); result.Of == earlier.recipe(kind) {
			result.Of = r.recipe(kind)
		}
	}
}

// OutdateMasks puts all that was made from masks out of date.
func (r *Record) OutdateMasks() {
	for name, result := range r.Results {
		if output.Named(name).UsesMasks() {
			result.Of = ""
		}
	}
}

// OutdateOriginals puts what was made from the image's pixels at full size out of date.
func (r *Record) OutdateOriginals() {
	for name, result := range r.Results {
		if output.Named(name).NeedsOriginal {
			result.Of = ""
		}
	}
}

// summarise sets Saved and OutOfDate.
func (r *Record) summarise() {
	r.Saved, r.OutOfDate = nil, nil
	for _, kind := range output.Kinds {
		switch result := r.Results[kind.Name]; {
		case result == nil || result.Trouble == missing || result.Before != nil:
		case r.Gone || !r.Has(kind):
			r.OutOfDate = append(r.OutOfDate, kind.Name)
		case !kind.Unlisted:
			r.Saved = append(r.Saved, kind.Name)
		}
	}
	slices.Sort(r.Saved)
	slices.Sort(r.OutOfDate)
}
