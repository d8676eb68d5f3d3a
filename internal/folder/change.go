package folder

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/wholefile"
)

// action is what becomes of the file that is at a result's name.
type action int

const (
	// replace is for nothing, and for a file of ours. Without a successor, the file is removed.
	replace action = iota
	// moveAside is for a file that may hold something of the user's.
	moveAside
	// alreadyThere is for a file that equals its successor.
	alreadyThere
	// leaveTheirs is for the user's own way to the input that a link would lead to.
	leaveTheirs
	leaveEdited
)

// step changes one file. Without a draft, it removes the file.
type step struct {
	kind   *output.Kind
	name   string
	draft  *draft
	action action
	// isForeign says that no record knows a file of this name.
	isForeign bool
}

// change replaces some results together.
type change struct {
	*Folder
	mayMove bool
	steps   []step
}

// Save writes kinds of one image, and adds its record to the journal. After an error, the record still agrees with the files.
func (f *Folder) Save(record *Record, kinds []*output.Kind, img *output.Image) error {
	if record.Corrections.Effect != "" {
		if err := f.markCorrected(); err != nil {
			return err
		}
	}
	c, successors := &change{Folder: f, mayMove: f.mayMoveAside()}, map[string]*Result{}
	for _, kind := range kinds {
		drafts := f.newDrafts()
		defer drafts.discard()
		if err := kind.Write(drafts, img); err != nil {
			return err
		}
		old := record.Results[kind.Name]
		names := kind.FileNames(record.Image, max(len(drafts.byName), len(old.files())))
		names = append(names, f.strays(kind, record.Image, len(names))...)
		next, err := c.plan(kind, names, old, record.recipe(kind), drafts)
		if err != nil {
			return err
		}
		if kind.HasLabels && next != old {
			next.Labels = record.Labels
		}
		if kind == output.Masks && next != old && record.Corrections.Effect != "" {
			next.Uncorrected = record.uncorrectedRecipe(kind)
		}
		successors[kind.Name] = next
	}
	err := c.apply(func() error {
		if record.Results == nil {
			record.Results = map[string]*Result{}
		}
		maps.Copy(record.Results, successors)
		if len(c.steps) == 0 {
			return nil
		}
		record.Status = Writing
		if err := f.journal.add(record); err != nil {
			return err
		}
		return f.journal.sync()
	})
	if err != nil {
		_ = f.Examine(record) // if that fails too, the next run does it
		return err
	}
	for _, result := range successors {
		result.Before = nil
	}
	record.Status = Done
	return f.addSoon(record, c.folders())
}

// plan adds the steps that put drafts in place of a result, and returns its successor. A result that is out of date
// and has an edited file stays as it is, since its files belong together.
func (c *change) plan(kind *output.Kind, names []string, old *Result, recipe string, drafts *draftSet) (*Result, error) {
	next, steps := &Result{Of: recipe, Before: old}, []step(nil)
	if old == nil {
		next.Before = &Result{}
	}
	for i, name := range names {
		s, stamp := step{kind: kind, name: name, draft: drafts.byName[name]}, old.stamp(i)
		s.isForeign = stamp == nil
		var err error
		if s.action, err = c.decide(s, stamp); err != nil {
			return nil, err
		}
		switch {
		case s.action == leaveEdited:
			c.keepEdited(name, stamp)
			if old.Of != recipe || s.draft == nil {
				return old, nil
			}
			next.Files = append(next.Files, *stamp)
		case s.action == leaveTheirs:
			next.Files = append(next.Files, Stamp{Theirs: true})
		case s.draft != nil:
			next.Files = append(next.Files, s.draft.stamp)
		}
		isNothing := s.isForeign && s.draft == nil && s.action == replace
		if !isNothing && (s.action == replace || s.action == moveAside) {
			steps = append(steps, s)
		}
	}
	c.steps = append(c.steps, steps...)
	return next, nil
}

// decide reads the file again, since days may have passed since the run examined it. The stamp is nil if we wrote none.
func (c *change) decide(s step, stamp *Stamp) (action, error) {
	found, err := lost, error(nil)
	if stamp != nil {
		if found, err = c.conditionOf(s.name, *stamp, always); err != nil {
			return 0, err
		}
	}
	if found == intact && s.draft != nil && stamp.Digest == s.draft.stamp.Digest {
		return alreadyThere, nil
	}
	isInput := c.checkNoInput(s.name)
	if s.draft != nil && s.draft.target != "" && (found != intact || isInput != nil) && SameFile(c.Join(s.name), s.draft.target) {
		return leaveTheirs, nil
	}
	if isInput != nil {
		return 0, isInput
	}
	if stamp == nil {
		if there, err := c.checkForeign(s.name, c.mayMove); !there || err != nil {
			return replace, err
		}
		return c.unlessSame(s, moveAside)
	}
	switch {
	case found == lost, found == intact && stamp.Digest != "":
		return replace, nil
	case found == intact && s.name == s.kind.Combined && s.kind.OnlyClasses:
		return c.unlessSame(s, leaveEdited) // version 1 kept no digest, and people correct this file by hand
	case found == intact:
		return c.unlessSame(s, moveAside)
	case found == truncated:
		return c.decideTruncated(s, *stamp), nil
	}
	return c.unlessSame(s, leaveEdited)
}

// unlessSame spares a file that equals its successor any other fate.
func (c *change) unlessSame(s step, otherwise action) (action, error) {
	if s.draft == nil {
		return otherwise, nil
	}
	found, err := c.conditionOf(s.name, s.draft.stamp, always)
	if found == intact {
		return alreadyThere, err
	}
	return otherwise, err
}

// decideTruncated is for a file that only looked truncated so far. Its successor can often prove it, either way.
func (c *change) decideTruncated(s step, stamp Stamp) action {
	switch {
	case s.draft == nil || s.kind.Expendable:
		return moveAside
	case s.draft.startsWith(c.Join(s.name)):
		return replace
	case s.draft.stamp.Digest == stamp.Digest:
		return leaveEdited
	}
	return moveAside
}

// apply takes the steps. Announce must store the successors, each with what it replaces, before any file is replaced.
func (c *change) apply(announce func() error) error {
	// What is moved aside goes first, so that after the announcement every file there is one of ours.
	for _, s := range c.steps {
		if s.action == moveAside {
			if err := c.makeRoom(s); err != nil {
				return err
			}
		}
	}
	if err := announce(); err != nil {
		return err
	}
	for _, s := range c.steps {
		if err := s.take(c.Join(s.name)); err != nil {
			return err
		}
	}
	return nil
}

// folders returns those that must be synced before the change is called done.
func (c *change) folders() (folders []string) {
	for _, s := range c.steps {
		folders = append(folders, filepath.Dir(c.Join(s.name)))
	}
	return slices.Compact(folders)
}

// makeRoom discards a file that may be another program's only with Overwrite, however expendable ours would be.
func (c *change) makeRoom(s step) error {
	if s.isForeign && !c.Overwrite && !strings.HasPrefix(s.name, cardsFolder) {
		return c.keep(s.name)
	}
	return c.moveAside(s.name, s.kind)
}

func (s step) take(path string) error {
	if s.draft == nil {
		return wholefile.Remove(path)
	}
	return wholefile.Move(s.draft.path, path)
}
