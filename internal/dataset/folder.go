// Package dataset reads prompt files and writes the output folder, one file a format.
package dataset

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Folder is the path of a run's output.
type Folder string

// Write makes a file appear whole or not at all. Its name has forward slashes, and must stay inside the folder.
func (f Folder) Write(name string, content func(io.Writer) error) error {
	if !filepath.IsLocal(filepath.FromSlash(name)) {
		return fmt.Errorf("%s would lie outside %s", name, f)
	}
	path := filepath.Join(string(f), filepath.FromSlash(name))
	if err := writeWhole(path, content); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

func writeWhole(path string, content func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	// os.CreateTemp would make the result private, whatever the umask says.
	draft, err := os.OpenFile(filepath.Join(filepath.Dir(path), ".sambatch-"+rand.Text()+".tmp"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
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

func (f Folder) writeJSON(name string, value any, indent string) error {
	return f.Write(name, func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", indent)
		return encoder.Encode(value)
	})
}
