package folder

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/wholefile"
)

// moveAside frees a name, and keeps what was there under .sambatch/kept unless its kind is expendable.
func (f *Folder) moveAside(name string, kind *output.Kind) error {
	if kind.Expendable {
		return wholefile.Remove(f.Join(name))
	}
	return f.keep(name)
}

func (f *Folder) keep(name string) error {
	kept := f.Join(keptFolder + name)
	for number := 2; ; number++ {
		if _, err := os.Lstat(kept); err != nil {
			break
		}
		kept = fmt.Sprint(f.Join(keptFolder+name), ".", number)
	}
	if err := wholefile.Move(f.Join(name), kept); err != nil {
		return err
	}
	f.notice("%s may hold something of yours, and was moved to %s", f.Join(name), kept)
	return wholefile.SyncFolder(filepath.Dir(kept))
}

// Prune removes an image's results that are out of date, and adds its record to the journal if there were any.
func (f *Folder) Prune(record *Record) error {
	count := len(record.Results)
	for _, kind := range output.Kinds {
		result := record.Results[kind.Name]
		if result == nil || !record.Gone && record.Has(kind) {
			continue
		}
		removed, err := f.remove(kind, kind.FileNames(record.Image, len(result.Files)), result)
		if err != nil {
			return err
		}
		if removed {
			delete(record.Results, kind.Name)
		}
	}
	if len(record.Results) == count {
		return nil
	}
	return f.Add(record)
}

// RemoveCard removes an image's picture for the preview, once the page has another in its place.
func (f *Folder) RemoveCard(record *Record) error {
	kind, counted := output.Preview, f.Removed.Load()
	defer f.Removed.Store(counted) // the user has lost no result
	removed, err := f.remove(kind, kind.Files(record.Image), record.Results[kind.Name])
	if !removed {
		return err
	}
	delete(record.Results, kind.Name)
	return f.Add(record)
}

// remove takes a result away whole, or leaves it whole if any file of it is edited or has become an input.
func (f *Folder) remove(kind *output.Kind, names []string, result *Result) (removed bool, err error) {
	conditions := make([]condition, len(names))
	for i, name := range names {
		stamp := result.stamp(i)
		if conditions[i], err = f.removable(name, stamp); errors.Is(err, ErrNoPlace) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		if conditions[i] == edited {
			f.keepEdited(name, stamp)
			return false, nil
		}
	}
	for i, name := range names {
		switch {
		case conditions[i] == lost:
		case conditions[i] == intact && result.Files[i].Digest != "":
			err = wholefile.Remove(f.Join(name))
		case conditions[i] == intact && kind == output.Embeddings:
			err = f.keep(name) // format version 1 did not record its --images, so this may be another's
		default:
			err = f.moveAside(name, kind)
		}
		if err != nil {
			return false, err
		}
		f.removeEmptyFolders(name)
	}
	if slices.ContainsFunc(conditions, func(c condition) bool { return c != lost }) {
		f.Removed.Add(1)
	}
	return true, nil
}

// removable gives lost for a file that is not ours, and ErrNoPlace for an input.
func (f *Folder) removable(name string, stamp *Stamp) (condition, error) {
	if stamp == nil {
		return lost, nil
	}
	found, err := f.conditionOf(name, *stamp, always)
	if err != nil || found == lost {
		return found, err
	}
	if err := f.checkNoInput(name); err != nil {
		f.notice("%s is kept, since this run reads it", f.Join(name))
		return found, err
	}
	return found, nil
}

// removeEmptyFolders spares the kind's own folder, and any that another shard may be about to write to.
func (f *Folder) removeEmptyFolders(name string) {
	for folder := path.Dir(name); strings.Contains(folder, "/") && !f.Shard.IsPart(); folder = path.Dir(folder) {
		if info, err := os.Lstat(f.Join(folder)); err != nil || !info.IsDir() || syscall.Rmdir(f.Join(folder)) != nil {
			return
		}
	}
}

// clear removes every result, for Overwrite. All are marked as out of date first, so that a kill leaves no lie.
func (f *Folder) clear() error {
	if err := f.outdateCombined(); err != nil {
		return err
	}
	if f.journalBytes() > 0 || len(f.allJournals()) > 1 {
		if err := errors.Join(f.gatherJournals(outdate), f.endSplit()); err != nil {
			return err
		}
	}
	records, err := f.readJournals(JournalName)
	if err != nil {
		return err
	}
	defer records.Close()
	for record := range records.Rest() {
		if err := f.moveFromFormerNames(record); err != nil {
			return err
		}
		for name, result := range record.Results {
			kind, count := output.Named(name), max(len(result.Files), len(result.Before.files()))
			if err := f.clearResult(kind, kind.FileNames(record.Image, count), result); err != nil {
				return err
			}
		}
	}
	for name, entry := range f.ledger.Combined {
		if err := f.clearResult(output.Named(entry.Kind), []string{name}, &entry.Result); err != nil {
			return err
		}
	}
	if err := records.Close(); err != nil {
		return err
	}
	f.ledger = ledger{}
	return errors.Join(f.writeLedger(), wholefile.Remove(f.Join(JournalName)), os.RemoveAll(f.Join(tilesFolder)))
}

func outdate(record *Record) error {
	record.Status, record.Pixels = Pending, ""
	for _, result := range record.Results {
		result.Of = ""
		if result.Before != nil {
			result.Before.Of = ""
		}
	}
	return nil
}

// clearResult moves aside a file that is or may be edited, since it would not belong with the results to come.
func (f *Folder) clearResult(kind *output.Kind, names []string, result *Result) (err error) {
	if result.Before != nil {
		if result, err = f.afterKill(names, result); result == nil {
			return err
		}
	}
	for i, name := range names {
		found, err := f.removable(name, result.stamp(i))
		switch info, _ := os.Lstat(f.Join(name)); {
		case errors.Is(err, ErrNoPlace):
			continue
		case err != nil:
			return err
		case found == lost || info == nil || info.IsDir():
			continue
		case found == edited:
			err = f.keep(name)
		case found == truncated || result.Files[i].Digest == "":
			err = f.moveAside(name, kind)
		default:
			err = wholefile.Remove(f.Join(name))
		}
		if err != nil {
			return err
		}
		f.removeEmptyFolders(name)
	}
	return nil
}
