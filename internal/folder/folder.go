// Package folder owns a run's output folder. Nothing else changes its results, and it keeps five rules:
//
//  1. It replaces or removes only a file that it wrote, and that is still as it wrote it (examine.go).
//  2. It never touches an input, or anything that lies in a folder of inputs (inputs.go).
//  3. Anything else in the way stops the run. With Overwrite, that is moved aside instead (room.go).
//  4. A file is replaced only when its successor is whole, and the journal names both beforehand (change.go).
//  5. Only Prune and Overwrite remove a result that has no successor (remove.go).
package folder

import (
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/sambatch/sambatch/internal/shard"
)

// Names in the folder have forward slashes.
const (
	ManifestName = "run.json"
	JournalName  = "journal.jsonl"
	// CorrectionsName is a folder that runs only read.
	CorrectionsName = "corrections"
	// stateFolder holds what only sambatch reads, and the files that it moved aside.
	stateFolder  = ".sambatch/"
	ledgerName   = stateFolder + "ledger.json"
	draftsFolder = stateFolder + "drafts"
	keptFolder   = stateFolder + "kept/"
)

// Config says how a process uses a folder.
type Config struct {
	Path      string
	Shard     shard.Shard
	Overwrite bool
	Inputs    *Inputs
	// Order yields the run's images, whose records come first in a finished journal.
	Order iter.Seq[string]
	// Notice hears what the user should know of a file. It may be called from any goroutine.
	Notice func(string)
}

// Folder is a run's output. Once it has begun, different images may be saved at the same time.
type Folder struct {
	Config
	// Edited counts the files that were found edited, and Removed the results that were pruned.
	Edited, Removed atomic.Int64

	locks    locks
	drafts   string
	manifest *Manifest
	ledger   ledger
	records  *Records
	journal  *Journal

	unconfirmed unconfirmed

	markedCorrected sync.Once
	markError       error
}

// At returns a folder that is only to be read.
func At(path string) *Folder { return &Folder{Config: Config{Path: path}} }

// Join returns a name's path.
func (f *Folder) Join(name string) string { return filepath.Join(f.Path, filepath.FromSlash(name)) }

// Read returns a file's bytes.
func (f *Folder) Read(name string) ([]byte, error) { return os.ReadFile(f.Join(name)) }

func (f *Folder) notice(format string, args ...any) { f.Notice(fmt.Sprintf(format, args...)) }
