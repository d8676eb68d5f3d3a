// Package review is an output folder as a person reviews it: its masks worst first, and their corrections.
// It takes no lock and changes no result, so runs and other reviewers may use the folder meanwhile.
package review

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sambatch/sambatch/internal/corrections"
	"github.com/sambatch/sambatch/internal/folder"
)

// The errors that are the caller's doing, for errors.Is.
var (
	ErrNotFound = errors.New("there is no such image, object or correction")
	ErrInvalid  = errors.New("the correction is not valid")
	// ErrConflict is for an image that has changed since it was shown, or that cannot be corrected as it is.
	ErrConflict = errors.New("the image cannot be corrected now")
)

// Folder is safe for concurrent use. It notices by itself what runs and other reviewers have changed.
type Folder struct {
	out   *folder.Folder
	store corrections.Store

	lastParsed atomic.Pointer[maskFile]

	mutex sync.Mutex
	*snapshot
	// restUntil keeps a large folder that a run is changing from being read again for every call.
	restUntil time.Time
}

// Open reads a folder of any format version. The folder needs Close.
func Open(ctx context.Context, path string) (*Folder, error) {
	f := &Folder{out: folder.At(path), store: corrections.In(path)}
	err := f.load(ctx, readIndex(f.out))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s holds no results (%w); name the --out folder of a run", path, err)
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Close frees the journal's index.
func (f *Folder) Close() error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.records.Close()
}

// Path is what Open was given.
func (f *Folder) Path() string { return f.out.Path }

// Manifest has the model and the settings that the masks were made with. The caller must not change it.
func (f *Folder) Manifest() *folder.Manifest {
	defer f.lock()()
	return f.manifest
}

// Refresh reads at once what has changed. Other calls do that too, but in a large folder only now and then.
func (f *Folder) Refresh(ctx context.Context) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.load(ctx, f.images)
}

// lock brings the snapshot up to date. If that fails, as it may while a run replaces the folder, the last one stays.
func (f *Folder) lock() (unlock func()) {
	f.mutex.Lock()
	if f.records.IsReplaced() || time.Now().After(f.restUntil) && f.version != f.versionNow() {
		_ = f.load(context.Background(), f.images)
	}
	return f.mutex.Unlock
}

// Summary describes the whole folder.
type Summary struct {
	// Images counts those that have a mask file, and Masks their objects, with the deleted ones.
	Images, Masks int
	ByState       map[State]int
	// Classes are those that a correction may give, in the prompts' order. Automatic masks have none.
	Classes, Splits []string
	Problems        int
	// Pending counts the images whose corrections the outputs lack until the next run.
	Pending int
}

// Summary counts what is in the folder.
func (f *Folder) Summary() Summary {
	defer f.lock()()
	s := Summary{
		ByState: map[State]int{}, Classes: slices.Clone(f.classes), Splits: f.catalog.Splits.Names(), Problems: len(f.problems()),
	}
	var counts [len(States)]int
	for _, img := range f.images {
		if img.HasMasks {
			s.Images++
		}
		if img.IsPending {
			s.Pending++
		}
		s.Masks += len(img.Rows)
		for i := range img.Rows {
			counts[img.Rows[i].State]++
		}
	}
	for i, state := range States {
		s.ByState[state] = counts[i]
	}
	return s
}
