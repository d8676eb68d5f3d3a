// Package dataset writes the output folder and reads it back, one source file a format.
package dataset

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Folder is a run's output. Names in it have forward slashes.
type Folder struct {
	Path string
	// Drafts is where files are made before they take their place. If it is empty, that is beside them.
	Drafts string
}

// Join returns a name's path.
func (f Folder) Join(name string) string { return filepath.Join(f.Path, filepath.FromSlash(name)) }

// place makes room for a file, and returns its path and one for its draft.
func (f Folder) place(name string) (path, draft string, err error) {
	if !filepath.IsLocal(filepath.FromSlash(name)) {
		return "", "", fmt.Errorf("%s would lie outside %s", name, f.Path)
	}
	path = f.Join(name)
	return path, filepath.Join(cmp.Or(f.Drafts, filepath.Dir(path)), ".sambatch-"+rand.Text()+".tmp"), os.MkdirAll(filepath.Dir(path), 0o777)
}

// Write makes a file appear whole or not at all.
func (f Folder) Write(name string, content func(io.Writer) error) error {
	path, draft, err := f.place(name)
	if err == nil {
		err = writeWhole(path, draft, content)
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", f.Join(name), err)
	}
	return nil
}

// Link makes a name lead to an input. It leaves alone anything but an earlier link, and copies a file where there are no links.
func (f Folder) Link(name, target string) error {
	if info, err := os.Lstat(f.Join(name)); err == nil && info.Mode()&os.ModeSymlink == 0 {
		return nil
	}
	path, draft, err := f.place(name)
	if err == nil {
		target, err = filepath.Abs(target)
	}
	if err != nil {
		return err
	}
	if os.Symlink(target, draft) == nil {
		return os.Rename(draft, path)
	}
	source, err := os.Open(target)
	if err != nil {
		return err
	}
	defer source.Close()
	return f.Write(name, func(w io.Writer) error {
		_, err := io.Copy(w, source)
		return err
	})
}

func writeWhole(path, draftPath string, content func(io.Writer) error) error {
	// os.CreateTemp would make the result private, whatever the umask says.
	draft, err := os.OpenFile(draftPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(draft, 64<<10)
	for _, step := range []func() error{func() error { return content(buffered) }, buffered.Flush, draft.Sync} {
		if err = step(); err != nil {
			break
		}
	}
	if err = errors.Join(err, draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return nil
}

// WriteJSON is Write for one value.
func (f Folder) WriteJSON(name string, value any, indent string) error {
	return f.Write(name, func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", indent)
		return encoder.Encode(value)
	})
}
