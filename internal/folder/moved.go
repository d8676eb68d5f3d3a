package folder

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/wholefile"
)

// moveFromFormerName brings a result that an earlier release wrote to the name that it has now. It replaces nothing,
// and the file keeps its stamp and any edit.
func (f *Folder) moveFromFormerName(kind *output.Kind, image string) error {
	if kind.FormerName == nil {
		return nil
	}
	former, name := kind.FormerName(image), kind.Files(image)[0]
	if former == name {
		return nil
	}
	_, formerErr := os.Lstat(f.Join(former))
	_, err := os.Lstat(f.Join(name))
	canMove := formerErr == nil && isAbsent(err) && f.checkNoInput(former) == nil && f.checkNoInput(name) == nil
	if !canMove {
		return nil
	}
	if err := wholefile.Move(f.Join(former), f.Join(name)); err != nil {
		return err
	}
	f.removeEmptyFolders(former)
	return wholefile.SyncFolder(filepath.Dir(f.Join(name)))
}

// moveFromFormerNames does so for the kinds that a record has, in either format version.
func (f *Folder) moveFromFormerNames(record *Record) (err error) {
	for name := range record.Results {
		err = errors.Join(err, f.moveFromFormerName(output.Named(name), record.Image))
	}
	if record.Results == nil {
		for _, kind := range output.Select(record.Saved) {
			err = errors.Join(err, f.moveFromFormerName(kind, record.Image))
		}
	}
	return err
}
