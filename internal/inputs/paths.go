package inputs

import (
	"bufio"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/sambatch/sambatch/internal/textfile"
)

const (
	maxListBytes = 2 << 30
	// Text whose first lines name no image and no file is something else, and is not read to its end.
	linesOnTrial = 1000
)

var errNoList = errors.New("it is neither an image, a tar archive nor a list of paths of up to 2 GiB")

// list reads a path from each line.
func (f *finder) list(source io.Reader) error {
	here, err := os.Getwd()
	if err != nil {
		return err
	}
	f.seen = map[string]bool{}
	lines, count, plausible := bufio.NewScanner(textfile.NewReader(source)), 0, false
	for lines.Scan() {
		if strings.Contains(lines.Text(), "\x00") {
			return errNoList
		}
		path, exists := pathOn(lines.Text())
		if path == "" {
			continue
		}
		plausible = plausible || exists || HasImageName(path) || isArchive(path)
		count++
		if !plausible && count > linesOnTrial {
			return errNoList
		}
		f.add(Entry{Name: listedName(here, path), Path: path}, true)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errNoList
	}
	return lines.Err()
}

// pathOn takes a line as it is if there is such a file, and else as Windows or a spreadsheet would have written it.
// A comment or a blank line gives "".
func pathOn(line string) (path string, exists bool) {
	if _, err := os.Lstat(line); err == nil {
		return line, true
	}
	path = filepath.FromSlash(strings.ReplaceAll(strings.Trim(line, " \t\""), `\`, "/"))
	if strings.HasPrefix(path, "#") {
		return "", false
	}
	_, err := os.Lstat(path)
	return path, err == nil
}

// listedName is a path's place in the working folder, or else in the whole file system, so that adding lines renames nothing.
func listedName(here, path string) string {
	whole, _ := filepath.Abs(path) // it fails only as Getwd would have
	name, err := filepath.Rel(here, whole)
	if err != nil || !filepath.IsLocal(name) {
		name = strings.TrimLeft(strings.Replace(whole, ":", "", len(filepath.VolumeName(whole))/2), `/\`)
	}
	return filepath.ToSlash(name)
}
