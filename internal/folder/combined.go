package folder

import (
	"maps"
	"os"
	"slices"

	"github.com/sambatch/sambatch/internal/output"
)

func combinedPlaces(kind *output.Kind, run *output.Run) []output.Link {
	places := []output.Link{{Name: kind.Combined}}
	if kind.Companions != nil {
		places = append(places, kind.Companions(run)...)
	}
	return places
}

// CheckCombinedRoom is CheckRoom for the files that cover all images.
func (f *Folder) CheckCombinedRoom(kind *output.Kind, run *output.Run) error {
	for _, place := range combinedPlaces(kind, run) {
		if err := f.checkPlace(place, f.combined(place.Name).stamp(0) != nil, f.Overwrite); err != nil {
			return err
		}
	}
	return nil
}

// combined returns nil for a name that the ledger lacks.
func (f *Folder) combined(name string) *Result {
	if entry := f.ledger.Combined[name]; entry != nil {
		return &entry.Result
	}
	return nil
}

// CombinedSource returns the --images that a kind's combined file covers, if the file is there and is work to lose.
func (f *Folder) CombinedSource(kind *output.Kind) (source string, there bool) {
	entry := f.ledger.Combined[kind.Combined]
	if _, err := os.Lstat(f.Join(kind.Combined)); err != nil || entry == nil || kind.Expendable || kind.OnlyClasses || f.Overwrite {
		return "", false
	}
	return entry.Source, true
}

// HasCombined reports whether a kind's combined file was there when it was examined.
func (f *Folder) HasCombined(kind *output.Kind) bool { return f.combined(kind.Combined) != nil }

// outdateCombined marks the combined files before any image's results change. JudgeCombined takes the mark back.
func (f *Folder) outdateCombined() error {
	if len(f.ledger.Combined) == 0 {
		return nil
	}
	for _, entry := range f.ledger.Combined {
		entry.OutOfDate = true
	}
	return f.writeLedger()
}

// ExamineCombined is Examine for the combined files.
func (f *Folder) ExamineCombined() error {
	for _, name := range slices.Sorted(maps.Keys(f.ledger.Combined)) {
		result, err := f.examine([]string{name}, f.combined(name), always)
		if err != nil {
			return err
		}
		if result == nil || result.Trouble == missing {
			delete(f.ledger.Combined, name)
		} else {
			f.ledger.Combined[name].Result = *result
		}
	}
	return nil
}

// SaveCombined writes a kind's combined file and its companions, and removes those that it no longer has.
func (f *Folder) SaveCombined(kind *output.Kind, run *output.Run, coverage *Coverage) error {
	drafts := f.newDrafts()
	defer drafts.discard()
	run.NoLinks = kind.Companions != nil && !f.canLink()
	if err := kind.Combine(drafts, run); err != nil {
		return err
	}
	for _, link := range combinedPlaces(kind, run)[1:] {
		if link.Target == "" {
			continue
		}
		if err := drafts.Link(link); err != nil {
			return err
		}
	}
	names := slices.Collect(maps.Keys(drafts.byName))
	for name, entry := range f.ledger.Combined {
		if entry.Kind == kind.Name && drafts.byName[name] == nil {
			names = append(names, name)
		}
	}
	for _, name := range slices.Sorted(slices.Values(names)) {
		if err := f.saveOneCombined(kind, name, drafts, coverage); err != nil {
			return err
		}
	}
	return nil
}

func (f *Folder) saveOneCombined(kind *output.Kind, name string, drafts *draftSet, coverage *Coverage) error {
	old := f.combined(name)
	if drafts.byName[name] == nil {
		return f.removeCombined(name)
	}
	if old != nil && coverage.gives(name, f.ledger.Combined[name]) {
		old.Of = coverage.recipe(kind, name)
	}
	c := &change{Folder: f, mayMove: f.Overwrite}
	next, err := c.plan(kind, []string{name}, old, coverage.recipe(kind, name), drafts)
	if err != nil {
		return err
	}
	entry := &combinedFile{Kind: kind.Name, Source: coverage.Source, Result: *next}
	if err := c.apply(func() error {
		if f.ledger.Combined == nil {
			f.ledger.Combined = map[string]*combinedFile{}
		}
		f.ledger.Combined[name] = entry
		if len(c.steps) == 0 {
			return nil
		}
		return f.writeLedger()
	}); err != nil {
		return err
	}
	if err := syncFolders(c.folders()); err != nil {
		return err
	}
	entry.Before = nil
	return nil
}

func (f *Folder) removeCombined(name string) error {
	entry := f.ledger.Combined[name]
	removed, err := f.remove(output.Named(entry.Kind), []string{name}, &entry.Result)
	if removed {
		delete(f.ledger.Combined, name)
	}
	return err
}

// JudgeCombined marks the combined files that are out of date, and returns their paths, or with prune removes them.
// Others holds the coverage of the images that this run lacks, by their --images.
func (f *Folder) JudgeCombined(own *Coverage, others map[string]*Coverage, prune bool) (outOfDate []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(f.ledger.Combined)) {
		entry := f.ledger.Combined[name]
		coverage := own
		if own.gives(name, entry) {
			entry.Source = own.Source
		} else if other := others[entry.Source]; other != nil && (entry.Source != own.Source || other.gives(name, entry)) {
			coverage = other
		}
		entry.OutOfDate = !coverage.gives(name, entry) || entry.Trouble != ""
		if !entry.OutOfDate || coverage != own {
			continue
		}
		if prune {
			if err := f.removeCombined(name); err != nil {
				return nil, err
			}
		}
		if f.ledger.Combined[name] != nil && !entry.Files[0].Link && !entry.Files[0].Theirs {
			outOfDate = append(outOfDate, f.Join(name))
		}
	}
	return outOfDate, f.writeLedger()
}
