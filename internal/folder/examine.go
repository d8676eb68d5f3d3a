package folder

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/wholefile"
)

// condition is what has become of a file that was written.
type condition int

const (
	intact condition = iota
	lost
	truncated
	edited
)

// always, as the time up to which files are trusted, has every file read.
const always = -1 << 63

// isAbsent also holds for a path that cannot exist.
func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG)
}

// conditionOf compares a file with its stamp. One of the right size is read only if it changed since the given time.
func (f *Folder) conditionOf(name string, stamp Stamp, since int64) (condition, error) {
	path, look := f.Join(name), os.Lstat
	if stamp.Theirs {
		look = os.Stat
	}
	info, err := look(path)
	switch {
	case isAbsent(err):
		return lost, nil
	case err != nil || stamp.Theirs:
		return intact, err
	case stamp.Link:
		if target, _ := os.Readlink(path); Digest([]byte(target)) == stamp.Digest {
			return intact, nil
		}
		return edited, nil
	case !info.Mode().IsRegular():
		return edited, nil
	}
	isCard := strings.HasPrefix(name, cardsFolder)
	isTrusted := !stamp.Edited && !isCard && info.ModTime().UnixNano() < since
	if info.Size() == stamp.Bytes && (isTrusted || stamp.Digest == "") {
		return intact, nil
	}
	found, err := compareContent(name, path, info.Size(), stamp)
	if found == edited && isCard {
		found = truncated // nobody edits these, so the file is damaged
	}
	return found, err
}

func compareContent(name, path string, size int64, stamp Stamp) (condition, error) {
	switch {
	case size > stamp.Bytes:
		return edited, nil
	case size == 0 && stamp.Bytes > 0:
		return truncated, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return intact, err
	}
	defer file.Close()
	if size >= stamp.Bytes-1 {
		// A text file that lacks only its last line end would look whole.
		digest, err := DigestOf(io.MultiReader(file, strings.NewReader("\n"[:stamp.Bytes-size])))
		if err != nil || digest == stamp.Digest && size == stamp.Bytes {
			return intact, err
		}
		if digest == stamp.Digest {
			return truncated, nil
		}
	}
	if size < stamp.Bytes && !stamp.Edited && output.LooksTruncated(name, io.NewSectionReader(file, 0, size)) {
		return truncated, nil
	}
	return edited, nil
}

// Examine makes a record agree with the files that are there, whatever a kill or the user has done to them.
func (f *Folder) Examine(record *Record) error {
	if err := f.moveFromFormerNames(record); err != nil {
		return err
	}
	for _, kind := range output.Kinds {
		result := record.Results[kind.Name]
		if result == nil {
			continue
		}
		count := max(len(result.Files), len(result.Before.files()))
		result, err := f.examine(kind.FileNames(record.Image, count), result, record.written)
		if err != nil {
			return err
		}
		record.Results[kind.Name] = result
		// The names of an absent image's missing files are free for another image.
		if result == nil || result.Trouble == missing && record.Status == Absent {
			delete(record.Results, kind.Name)
		}
	}
	if record.Status == Writing {
		record.Status = Pending
	}
	record.EditedMasks = ""
	if record.Results[output.Masks.Name].isEdited() {
		record.EditedMasks = cmp.Or(DigestOfFile(f.Join(output.MasksFile(record.Image))), "unreadable")
	}
	return nil
}

// examine returns nil for a result that a kill kept from ever being written.
func (f *Folder) examine(names []string, result *Result, since int64) (_ *Result, err error) {
	if result.Before != nil {
		if result, err = f.afterKill(names, result); result == nil {
			return nil, err
		}
	}
	result.Files = result.Files[:min(len(result.Files), len(names))]
	counts := map[condition]int{}
	for i := range result.Files {
		found, err := f.conditionOf(names[i], result.Files[i], since)
		if err != nil {
			return nil, err
		}
		counts[found]++
		result.Files[i].Edited = false
		if found == edited {
			f.keepEdited(names[i], &result.Files[i])
		}
	}
	switch {
	case counts[lost] == len(result.Files):
		result.Trouble = missing
	case counts[lost]+counts[truncated] > 0:
		result.Trouble = damaged
	default:
		result.Trouble = ""
	}
	return result, nil
}

// keepEdited marks a file, and tells the user once.
func (f *Folder) keepEdited(name string, stamp *Stamp) {
	if !stamp.Edited {
		stamp.Edited = true
		f.Edited.Add(1)
		f.notice("%s was edited, and is kept as it is; delete it to have it made again", f.Join(name))
	}
}

// afterKill finds how far the replacing of a result had come. A mixture of old and new files is out of date.
func (f *Folder) afterKill(names []string, next *Result) (*Result, error) {
	before, mixture := next.Before, &Result{}
	next.Before, before.Before = nil, nil
	allNew, allOld := true, true
	for i, name := range names {
		_ = os.Remove(wholefile.CopyName(f.Join(name))) // only a move to another disk leaves one
		isNew, newErr := f.matches(name, next, i)
		isOld, oldErr := f.matches(name, before, i)
		if err := errors.Join(newErr, oldErr); err != nil {
			return nil, err
		}
		allNew, allOld = allNew && isNew, allOld && isOld
		if i < len(next.Files) && (isNew || i >= len(before.Files)) {
			mixture.Files = append(mixture.Files, next.Files[i])
		} else if i < len(before.Files) {
			mixture.Files = append(mixture.Files, before.Files[i])
		}
	}
	switch {
	case allNew:
		return next, nil
	case allOld && len(before.Files) == 0:
		return nil, nil
	case allOld:
		return before, nil
	}
	return mixture, nil
}

// matches reports whether a result's file is as the result has it. Beyond its last file, that means absent.
func (f *Folder) matches(name string, result *Result, i int) (bool, error) {
	if i >= len(result.Files) {
		_, err := os.Lstat(f.Join(name))
		return isAbsent(err), nil
	}
	found, err := f.conditionOf(name, result.Files[i], always)
	return found == intact || found == edited && result.Files[i].Edited, err
}
