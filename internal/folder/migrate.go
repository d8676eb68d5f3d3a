package folder

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/sambatch/sambatch/internal/output"
)

// migrate turns format version 1, whose records only list their kinds, into version 2. No result is changed or read
// whole, so its files get stamps without digests. The manifest goes last, and until then a kill only means starting over.
func (f *Folder) migrate(m *Manifest) error {
	if err := f.takeFolder(); err != nil {
		return err
	}
	// Version 1 wrote an image's files before its record, so a kill could leave some without one.
	f.ledger.Unsure = true
	if err := f.writeLedger(); err != nil {
		return err
	}
	inverts := false
	if err := f.gatherJournals(func(record *Record) error {
		record.ExifIgnored = m.Pixels["exif"] == "ignore"
		for _, kind := range output.Select(record.Saved) {
			inverts = inverts || kind.Inverts
		}
		err := f.moveFromFormerNames(record)
		f.migrateRecord(record)
		return err
	}); err != nil {
		return err
	}
	if !inverts {
		delete(m.Masks, "invert")
	}
	return f.writeManifest(m)
}

func (f *Folder) migrateRecord(record *Record) {
	if record.Results != nil {
		return
	}
	record.Results = map[string]*Result{}
	for _, kind := range output.Select(record.Saved) {
		if kind.Files == nil {
			continue
		}
		if kind.Source == output.FromPath {
			f.inheritLink(record, kind)
			continue
		}
		result := &Result{}
		count, agree := f.countInheritedFiles(kind, record.Image)
		if record.IsDone() && agree {
			result.Of = record.recipe(kind)
		}
		for _, name := range kind.FileNames(record.Image, count) {
			result.Files = append(result.Files, f.inheritFile(name))
		}
		record.Results[kind.Name] = result
	}
}

// countInheritedFiles counts numbered files by the rows of their table, and says whether no more of them are there.
func (f *Folder) countInheritedFiles(kind *output.Kind, image string) (count int, agree bool) {
	if kind.Numbered == nil {
		return 0, true
	}
	table, _ := f.Read(kind.Files(image)[0]) // a table that is lost counts no rows
	rows := bytes.Count(table, []byte("\n"))
	for count = rows; ; count++ {
		if _, err := os.Lstat(f.Join(kind.Numbered(image, count))); err != nil {
			return 1 + count, count == rows
		}
	}
}

// inheritFile gives a truncated file a stamp that is too long for it, so that it is found to be so.
func (f *Folder) inheritFile(name string) Stamp {
	info, err := os.Lstat(f.Join(name))
	if err != nil || !info.Mode().IsRegular() {
		return Stamp{}
	}
	stamp := Stamp{Bytes: info.Size()}
	file, err := os.Open(f.Join(name))
	if err != nil {
		return stamp
	}
	defer file.Close()
	last := []byte{0}
	_, _ = file.ReadAt(last, info.Size()-1) // an empty file has no last byte
	// An image without objects has empty labels, and a mask file is one line.
	isWhole := path.Ext(name) == ".txt" && info.Size() == 0 || path.Ext(name) == ".json" && last[0] == '\n' && path.Dir(name) != "."
	// A table never ended in a line end, but its last row has all the columns.
	isWhole = isWhole || path.Ext(name) == ".csv" && f.tableIsWhole(name)
	if !isWhole && (info.Size() == 0 || output.LooksTruncated(name, io.NewSectionReader(file, 0, info.Size()))) {
		stamp.Bytes++
	}
	return stamp
}

func (f *Folder) tableIsWhole(name string) bool {
	const columns = 14
	table, _ := f.Read(name) // a table that cannot be read has no columns
	lastRow := table[bytes.LastIndexByte(table, '\n')+1:]
	return bytes.Count(lastRow, []byte(",")) == columns-1 && !bytes.HasSuffix(lastRow, []byte(","))
}

// inheritLink takes a link's target for the image's place. Version 1 left alone what was no link, so that is the user's.
func (f *Folder) inheritLink(record *Record, kind *output.Kind) {
	path := f.Join(kind.Files(record.Image)[0])
	if target, err := os.Readlink(path); err == nil {
		record.Path = output.AsText(target)
		record.Results[kind.Name] = &Result{Of: record.recipe(kind), Files: []Stamp{{Link: true, Digest: Digest([]byte(target))}}}
	}
}

// inheritLedger claims the combined files that look like ours, and takes them to cover the journal's images.
func (f *Folder) inheritLedger() (ledger, error) {
	records, err := f.ReadRecords()
	if err != nil {
		return ledger{}, err
	}
	l, coverage, saved := ledger{Combined: map[string]*combinedFile{}}, Coverage{}, map[string]bool{}
	for record := range records.Rest() {
		coverage.Add(record)
		for _, kind := range slices.Concat(record.Saved, record.OutOfDate) {
			saved[kind] = true
		}
	}
	for _, kind := range output.Kinds {
		if !f.looksOurs(kind, saved[kind.Name]) {
			continue
		}
		claim := func(name string, stamp Stamp) {
			l.Combined[name] = &combinedFile{Kind: kind.Name, Result: Result{Of: coverage.recipe(kind, name), Files: []Stamp{stamp}}}
		}
		claim(kind.Combined, f.inheritFile(kind.Combined))
		for _, pattern := range kind.CompanionPatterns {
			names, _ := fs.Glob(os.DirFS(f.Path), pattern) // only a malformed pattern fails
			for _, name := range names {
				if target, err := os.Readlink(f.Join(name)); err == nil && !strings.HasPrefix(name, "nerfstudio/masks") {
					claim(name, Stamp{Link: true, Digest: Digest([]byte(target))})
				} else if f.companionLooksOurs(name) {
					claim(name, f.inheritFile(name))
				}
			}
		}
	}
	return l, records.Close()
}

// companionLooksOurs knows a list of images by its start, and a COCO file by its end.
func (f *Folder) companionLooksOurs(name string) bool {
	head, tail := f.ends(name)
	isOurList := path.Ext(name) == ".txt" && bytes.HasPrefix(head, []byte(output.YOLOListStart))
	return isOurList || path.Ext(name) == ".json" && isOurCOCO(head, tail)
}

// looksOurs goes by the content for the files that users also have, and else by whether the kind was saved.
func (f *Folder) looksOurs(kind *output.Kind, saved bool) bool {
	if kind.Combined == "" {
		return false
	}
	info, err := os.Lstat(f.Join(kind.Combined))
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	if path.Dir(kind.Combined) != "." {
		return saved
	}
	head, tail := f.ends(kind.Combined)
	if kind == output.Table {
		return bytes.HasPrefix(head, []byte(output.TableHeader))
	}
	if kind == output.Skipped {
		return bytes.HasPrefix(head, []byte(output.SkippedHeader))
	}
	if kind == output.Preview {
		return bytes.Contains(head, []byte("<title>sambatch preview</title>"))
	}
	return isOurCOCO(head, tail)
}

func isOurCOCO(head, tail []byte) bool {
	return bytes.HasSuffix(tail, []byte("\n]}\n")) || bytes.HasSuffix(tail, []byte("\n]\n")) && !bytes.HasPrefix(head, []byte("[\n "))
}

// ends returns a regular file's first and last bytes, or nothing.
func (f *Folder) ends(name string) (head, tail []byte) {
	info, err := os.Lstat(f.Join(name))
	if err != nil || !info.Mode().IsRegular() {
		return nil, nil
	}
	file, err := os.Open(f.Join(name))
	if err != nil {
		return nil, nil
	}
	defer file.Close()
	head, tail = make([]byte, min(512, info.Size())), make([]byte, min(8, info.Size()))
	_, _ = file.ReadAt(head, 0) // what cannot be read stays zero, and is not ours
	_, _ = file.ReadAt(tail, info.Size()-int64(len(tail)))
	return head, tail
}
